// Instructions on the bytes and halves of words. Each lane is worked out as a JavaScript number, where nothing overflows.

import type { Operand } from '@cu/ptx';
import { named, type Operation } from '../../codegen/operation.ts';
import { type InstructionRow, row } from '../../codegen/row.ts';
import { type Type, U32 } from '../../codegen/types.ts';
import { field, saturate } from './words.ts';

const WORDS = 'u32 s32';

/** Takes the modifiers of an operation on two lanes, and gives its expression. */
type Primary = (op: Operation) => (a: string, b: string) => string;

const ORDERS = { eq: '===', ne: '!==', lt: '<', le: '<=', gt: '>', ge: '>=' };

const COMMON: Record<string, Primary> = {
  vadd: () => (a, b) => `${a}+${b}`,
  vsub: () => (a, b) => `${a}-${b}`,
  vabsdiff: () => (a, b) => `Math.abs(${a}-${b})`,
  vmin: () => (a, b) => `Math.min(${a},${b})`,
  vmax: () => (a, b) => `Math.max(${a},${b})`,
  vset: (op) => {
    const order = op.choose(ORDERS);
    return (a, b) => `${a}${order}${b}?1:0`;
  },
};

/** Halves round away from zero. */
const average: Primary = () => (a, b) => `${a}+${b}+(${a}+${b}<0?0:1)>>1`;

function shift(sign: '' | '-'): Primary {
  return (op) => {
    const limit = op.choose({ clamp: (b: string) => `Math.min(${b},32)`, wrap: (b: string) => `(${b}&31)` });
    return (a, b) => `Math.floor(${a}*2**(${sign}${limit(b)}))`;
  };
}

/** Whether the result and each source are signed. `vset` names no type for its result. */
function takeSigns(op: Operation, last: Type): [d: boolean, a: boolean, b: boolean] {
  const d = op.instruction.opcode.startsWith('vset') ? U32 : op.otherType();
  return [d.isSigned, op.otherType().isSigned, last.isSigned];
}

/** An operand such as `-a.b31`: the whole of it, and the parts that it selects, lowest first. */
interface Selection {
  readonly whole: Operand;
  readonly isNegated: boolean;
  readonly bits: number;
  readonly parts: readonly number[];
}

function selectionOf(op: Operation, index: number, byDefault?: string): Selection {
  const given = op.operand(index);
  const operand = given.kind === 'negate' ? given.operand : given;
  const selector = (operand.kind === 'name' ? operand.component : undefined) ?? byDefault;
  const allowed = byDefault ? (byDefault.startsWith('b') ? /^b[0-7]{1,4}$/ : /^h[0-3]{1,2}$/) : /^(b[0-3]|h[01])$/;
  if (selector && !allowed.test(selector)) op.invalid(`has an operand with the unknown part .${selector}`);
  if (operand !== given && op.instruction.opcode !== 'vmad') op.invalid('cannot negate an operand');
  return {
    whole: operand.kind === 'name' ? named(operand.name) : operand,
    isNegated: operand !== given,
    bits: selector ? (selector.startsWith('b') ? 8 : 16) : 32,
    parts: [...(selector?.slice(1) ?? '0')].map(Number).reverse(),
  };
}

/** The one part that a scalar instruction's source selects. */
function scalarSource(op: Operation, index: number, isSigned: boolean): string {
  const { whole, bits, parts } = selectionOf(op, index);
  return field(op.word(whole), bits * (parts[0] ?? 0), bits, isSigned);
}

/** `word`, with one of its parts replaced. */
function merge(word: string, value: string, bits: number, part: number): string {
  const mask = (2 ** bits - 1) << (bits * part);
  return `(${word}&${~mask}|${value}<<${bits * part}&${mask})`;
}

/**
 * ptxas builds these from other instructions, and departs from the ISA where they saturate or scale, merge into `.h1`,
 * or compare a result that may have overflowed. Neither answer could be trusted, so such forms are not simulated.
 */
function scalar(opcode: string, primary: Primary): InstructionRow {
  return row(opcode, WORDS, [3, 4], (op, type) => {
    const signs = takeSigns(op, type);
    const {
      whole,
      bits,
      parts: [part = 0],
    } = selectionOf(op, 0);
    if (bits === 16 && part === 1) op.unsupported(`the destination .h1 of ${op.spelling}`);
    let result = `(${primary(op)(scalarSource(op, 1, signs[1]), scalarSource(op, 2, signs[2]))})`;
    const alwaysFits = /^vm(in|ax)$/.test(opcode) && new Set(signs).size === 1;
    const secondary = op.option(alwaysFits ? ['add', 'min', 'max'] : ['add']);
    if (secondary === 'add') result = `(${result}|0)+${op.word(3)}`;
    else if (secondary) result = `Math.${secondary}(${result},${scalarSource(op, 3, signs[0])})`;
    else if (bits < 32) result = merge(op.word(3), result, bits, part);
    op.write(whole, U32, `${result}|0`);
  });
}

/** The selectors of `d`, `a` and `b` that go without saying. Those of the sources count through both their words. */
const IN_ORDER = { 2: ['h10', 'h10', 'h32'], 4: ['b3210', 'b3210', 'b7654'] };

function lanewise(name: string, primary: Primary, laneCount: 2 | 4): InstructionRow {
  return row(`${name}${laneCount}`, WORDS, 4, (op, type) => {
    const signs = takeSigns(op, type);
    const selections = IN_ORDER[laneCount].map((byDefault, index) => selectionOf(op, index, byDefault));
    const [d, a, b] = selections as [Selection, Selection, Selection];
    const source = ({ parts, bits }: Selection, lane: number, isSigned: boolean) => {
      const part = parts[lane] ?? op.invalid(`needs ${laneCount} parts of each source`);
      return field(op.word((part < laneCount ? a : b).whole), bits * (part % laneCount), bits, isSigned);
    };
    const [apply, saturates, accumulates] = [primary(op), op.flag('sat'), op.flag('add')];
    let result = op.word(3);
    for (const lane of d.parts) {
      const exact = `(${apply(source(a, lane, signs[1]), source(b, lane, signs[2]))})`;
      const value = saturates ? saturate({ bits: d.bits, isSigned: signs[0] }, exact) : exact;
      result = accumulates ? `${result}+${value}` : merge(result, value, d.bits, lane);
    }
    op.write(d.whole, U32, `${result}|0`);
  });
}

/** `vmad`, within the limits of the other scalar instructions. */
function multiplyAdd(op: Operation, type: Type): void {
  const signs = takeSigns(op, type);
  const [a, b, c] = [1, 2, 3].map(
    (index) => `(${selectionOf(op, index).isNegated ? '-' : ''}${scalarSource(op, index, signs[index] ?? true)})`,
  );
  op.write(0, U32, `Math.imul(${a},${b})+${c}+${Number(op.flag('po'))}|0`);
}

/** `dp4a` and `dp2a`: the parts of `a` times as many bytes of `b`, added to `c`. */
function dotProduct(laneCount: 2 | 4): InstructionRow {
  return row(`dp${laneCount}a`, WORDS, 4, (op, type) => {
    const { isSigned } = op.otherType();
    const [bits, firstByte] = [32 / laneCount, laneCount === 2 ? op.choose({ lo: 0, hi: 2 }) : 0];
    const products = Array.from({ length: laneCount }, (_, lane) => {
      const byte = field(op.word(2), 8 * (firstByte + lane), 8, type.isSigned);
      return `${field(op.word(1), bits * lane, bits, isSigned)}*${byte}`;
    });
    op.write(0, U32, `${products.join('+')}+${op.word(3)}|0`);
  });
}

/** The video instructions, and dot products. */
export const VIDEO_ROWS: InstructionRow[] = [
  ...Object.entries({ ...COMMON, vshl: shift(''), vshr: shift('-') }).map((entry) => scalar(...entry)),
  ...Object.entries({ ...COMMON, vavrg: average }).flatMap((entry) => [lanewise(...entry, 2), lanewise(...entry, 4)]),
  row('vmad', WORDS, 4, multiplyAdd),
  dotProduct(2),
  dotProduct(4),
];
