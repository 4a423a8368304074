import type { Operand } from '@cu/ptx';
import { WINDOWS } from '../../address-space.ts';
import { takeSpace, takeVectorLength } from '../../codegen/location.ts';
import type { Operation } from '../../codegen/operation.ts';
import { BITS, FLOATS, INTEGERS, type InstructionRow, row } from '../../codegen/row.ts';
import { PRED, TYPES, type Type, U64, type Value } from '../../codegen/types.ts';
import { hostOf } from '../../runtime/cluster-address.ts';
import { add, subtract } from './words.ts';

/** The parts of `{a, b}`, with the word of the whole in which each lies, and where. */
function fieldsOf(op: Operation, type: Type, elements: readonly Operand[]) {
  const bits = type.bits / elements.length;
  const part = TYPES.get(`b${bits}`) ?? op.invalid(`cannot be split into ${elements.length} parts`);
  return elements.map((element, index) => {
    const word = index * bits < 32 ? ('lo' as const) : ('hi' as const);
    return { element, part, word, shift: (index * bits) % 32 };
  });
}

function move(op: Operation, type: Type, length = takeVectorLength(op)): void {
  const [target, source] = [op.operand(0), op.operand(1)];
  if (length > 1) {
    const values = op.elements(source, length).map((element) => op.hold(op.read(element, type)));
    for (const [index, element] of op.elements(target, length).entries())
      op.write(element, type, values[index] as Value);
  } else if (source.kind === 'vector') {
    const packed = { lo: '0', hi: '0' };
    for (const { element, part, word, shift } of fieldsOf(op, type, source.elements)) {
      packed[word] += `|${op.word(element, part)}<<${shift}`;
    }
    op.write(target, type, packed);
  } else if (target.kind === 'vector') {
    const packed = op.hold(op.read(source, type));
    for (const { element, part, word, shift } of fieldsOf(op, type, target.elements)) {
      op.write(element, part, `${packed[word]}>>${shift}`);
    }
  } else op.write(target, type, op.read(source, type));
}

function convertAddress(op: Operation): void {
  const space = takeSpace(op) ?? op.unsupported();
  const window = { lo: '0', hi: `${space === 'global' ? 0 : WINDOWS[space]}` };
  const address = op.read(1, U64);
  const shift = op.flag('to') ? subtract : add;
  op.write(0, U64, space === 'global' ? address : shift(op, U64, address, window));
}

function isInSpace(op: Operation): void {
  // Constants lie in global memory here, so an address cannot tell the two apart.
  const isOfCluster = op.modifiers.includes('shared::cluster');
  const space = op.modifiers.includes('const') ? undefined : takeSpace(op);
  const { lo, hi } = op.read(1, U64);
  let test = space === 'global' ? `${hi}>>>16===0` : `${hi}===${WINDOWS[space ?? op.unsupported()]}`;
  if (space === 'shared' && !isOfCluster) test += `&&${op.call(hostOf, 't.block', lo)}===t.block`;
  op.write(0, PRED, `${test}?1:0`);
}

/** Moves between registers, and between kinds of address. */
export const MOVE_ROWS: InstructionRow[] = [
  row('mov', `pred ${BITS} ${INTEGERS} ${FLOATS}`, 2, move),
  row('mov', '', 2, (op) => (op.flag('b128') ? move(op, U64, 2) : op.unsupported())),
  row('cvta', 'u64', 2, convertAddress),
  row('isspacep', '', 2, isInSpace),
];
