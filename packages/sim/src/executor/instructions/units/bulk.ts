// The copies of Hopper's copy engine, and the tensor maps that describe them.

import { numberOf } from '../../address-space.ts';
import { BulkCopy, NO_MULTICAST } from '../../builtins/copies/bulk-copy.ts';
import { awaitBulkGroups, commitBulkGroup } from '../../builtins/copies/bulk-groups.ts';
import { REDUCTION_NAMES, reductionOf } from '../../builtins/copies/reductions.ts';
import { TensorCopy } from '../../builtins/copies/tensor-copy.ts';
import { TensorMapAccess } from '../../builtins/copies/tensor-map-access.ts';
import type { CopySpace, Reduction } from '../../builtins/copies/transfer.ts';
import { takeSpace, takeVectorLength } from '../../codegen/location.ts';
import type { Operation } from '../../codegen/operation.ts';
import { type InstructionRow, row } from '../../codegen/row.ts';
import { knownNumber, type Type, typeNamed } from '../../codegen/types.ts';
import { WARP_SYNC } from '../../runtime/collectives.ts';
import { TENSOR_MAP_FIELDS, type TensorMapField } from '../../tensor-map.ts';
import { readAddress, readSharedAddress, takePointerSpace } from './address.ts';

const BY_BARRIER = 'mbarrier::complete_tx::bytes';

function takeCopySpace(op: Operation): CopySpace {
  const space = takeSpace(op);
  return space === 'global' || space === 'shared' ? space : op.invalid('needs two state spaces');
}

function takeReduction(op: Operation, type: Type): Reduction {
  op.flag('noftz');
  return reductionOf(op.option(REDUCTION_NAMES) ?? '', type.name) ?? op.unsupported();
}

/** An expression for an address as one number. */
function numberAt(op: Operation, which: number, space: CopySpace): string {
  const { lo, hi } = readAddress(op, which, space);
  return space === 'shared' ? lo : op.call(numberOf, lo, hi);
}

/** Takes how a copy completes, and gives its barrier and its mask of blocks, which are the operands from `first`. */
function takeCompletion(op: Operation, to: CopySpace, first: number): string {
  if (!op.flag(to === 'shared' ? BY_BARRIER : 'bulk_group')) op.invalid('has the wrong kind of completion');
  if (to === 'global') return `0,${NO_MULTICAST}`;
  return `${numberAt(op, first, 'shared')},${op.flag('multicast::cluster') ? op.word(first + 1, typeNamed('u16')) : NO_MULTICAST}`;
}

function copyTensor(op: Operation, to: CopySpace, reductionName: string | undefined): void {
  op.flag('tile');
  if (op.modifiers.some((modifier) => /^(im2col|tile::)/.test(modifier))) op.unsupported();
  const [tile, tensor] = to === 'shared' ? [0, 1] : [1, 0];
  const operand = op.operand(tensor);
  if (operand.kind !== 'address' || !operand.rest[0]) op.invalid('needs a tensor map and coordinates');
  const corner = op
    .elements(operand.rest[0], op.choose({ '1d': 1, '2d': 2, '3d': 3, '4d': 4, '5d': 5 }))
    .map((each) => op.word(each));
  const { lo, hi } = readAddress(op, { ...operand, rest: [] }, 'generic');
  const unit = op.code.bind(new TensorCopy(to === 'shared', reductionName, op.instruction.line));
  op.code.emit(`${unit}.copy(t,${numberAt(op, tile, 'shared')},${lo},${hi},${takeCompletion(op, to, 2)},${corner});`);
}

function copy(op: Operation, type: Type): void {
  op.ignore(/^(async|L2::cache_hint)$/);
  if (op.flag('prefetch')) op.ignore(/./);
  else if (op.flag('commit_group')) op.code.emit(`${op.call(commitBulkGroup, 't')};`);
  else if (op.flag('wait_group')) op.code.emit(`${op.call(awaitBulkGroups, 't', op.word(0), op.flag('read'))};`);
  else {
    const [to, from, reduces] = [takeCopySpace(op), takeCopySpace(op), op.flag('reduce')];
    if (op.flag('tensor')) {
      copyTensor(op, to, reduces ? (op.option(REDUCTION_NAMES) ?? op.unsupported()) : undefined);
      return;
    }
    const unit = op.code.bind(
      new BulkCopy(to, from, reduces ? takeReduction(op, type) : undefined, op.instruction.line),
    );
    op.code.emit(
      `${unit}.copy(t,${numberAt(op, 0, to)},${numberAt(op, 1, from)},${op.word(2)}>>>0,${takeCompletion(op, to, 3)});`,
    );
  }
}

/** `st.async` and `red.async`. */
function store(op: Operation, type: Type): void {
  if (!op.flag(BY_BARRIER)) op.unsupported();
  op.ignore(/^(weak|relaxed|cluster)$/);
  const space = takePointerSpace(op);
  const [target, barrier] = [0, 2].map((which) => readSharedAddress(op, which, 'an asynchronous store', space));
  const values = op.elements(1, takeVectorLength(op)).map((element) => op.read(element, type));
  const words = values.flatMap(({ lo, hi }) => (type.bits === 64 ? [lo, hi] : [lo]));
  const reduction = op.instruction.opcode === 'red' ? takeReduction(op, type) : undefined;
  op.code.emit(
    `${op.code.bind(new BulkCopy('shared', 'shared', reduction, op.instruction.line))}.store(t,${target},${barrier},${words});`,
  );
}

function replaceField(op: Operation, type: Type): void {
  op.ignore(/^(tile|b1024)$/);
  const field = op.option(Object.keys(TENSOR_MAP_FIELDS) as TensorMapField[]) ?? op.unsupported();
  const { operands, line } = op.instruction;
  const { lo, hi, space } = readAddress(op, 0, takePointerSpace(op));
  const axis = operands.length > 2 ? (knownNumber(op.word(1)) ?? op.invalid('needs a constant dimension')) : 0;
  const value = op.read(operands.length - 1, type);
  const args = ['t', op.code.bind(space), lo, hi, op.code.bind(field), axis, op.call(numberOf, value.lo, value.hi)];
  op.code.emit(`${op.code.bind(new TensorMapAccess(line))}.replace(${args});`);
}

/** `tensormap.cp_fenceproxy`, which a whole warp runs, and its first lane does the work of. */
function publishMap(op: Operation): void {
  op.ignore(/./);
  op.waitFor(WARP_SYNC);
  const [{ lo, hi }, source] = [readAddress(op, 0, 'global'), readAddress(op, 1, 'shared')];
  const maps = op.code.bind(new TensorMapAccess(op.instruction.line));
  op.code.emit(`if(t.lane===0)${maps}.write(t,${maps}.read(t,'shared',${source.lo},0),'global',${lo},${hi});`);
  op.waitFor(WARP_SYNC);
}

const WORDS = 'b32 b64 u32 u64 s32 s64 f32 f64';

/** Bulk and tensor copies, asynchronous stores, and `tensormap`. */
export const BULK_ROWS: InstructionRow[] = [
  row('cp.bulk', '', [0, 8], copy),
  row('cp.bulk', `${WORDS} f16 bf16`, [3, 5], copy),
  row('st.async', WORDS, [2, 3], store),
  row('red.async', WORDS, [2, 3], store),
  row('tensormap.replace', 'b32 b64', [2, 3], replaceField),
  row('tensormap.cp_fenceproxy', '', 3, publishMap),
];
