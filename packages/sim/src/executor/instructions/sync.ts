import { type Operation, WHOLE_WARP } from '../codegen/operation.ts';
import { type InstructionRow, row } from '../codegen/row.ts';
import { knownNumber, PRED, type Type, U32 } from '../codegen/types.ts';
import { ALIGNED, BARRIER_COUNT, BARRIER_USES } from '../runtime/barrier.ts';
import { activeMask, ELECTION, MATCHES, REDUCTIONS, SHUFFLES, VOTES, WARP_SYNC } from '../runtime/collectives.ts';
import type { Collective } from '../runtime/warp.ts';

/** Sets the destinations `d|p` from a collective's answers. */
function collect(op: Operation, type: Type): void {
  const [d, p] = op.pair(0);
  op.write(d, type, 't.result');
  op.write(p, PRED, 't.predicate');
}

/** Takes `.sync`, without which the instruction is one that sm_70 dropped, and gives the mask of members. */
function takeMembers(op: Operation, index: number): string {
  return op.flag('sync') ? op.word(index) : op.invalid('needs .sync');
}

/** Arrives at the barrier that operand `first` names. A count of threads follows it if `hasCount`. */
function arrive(op: Operation, use: Collective, first: number, hasCount: boolean, predicate = '0'): void {
  op.flag('cta');
  const isAligned = op.flag('aligned') || op.instruction.opcode === 'bar';
  const id = op.word(first);
  if ((knownNumber(id) ?? 0) >= BARRIER_COUNT) op.invalid(`names barrier ${id}, and a block has ${BARRIER_COUNT}`);
  const barrier = `${id}&${BARRIER_COUNT - 1}|${isAligned ? ALIGNED : 0}`;
  op.waitFor(use, WHOLE_WARP, predicate, barrier, hasCount ? op.word(first + 1) : '0');
}

function barrier(op: Operation): void {
  if (op.flag('warp')) op.waitFor(WARP_SYNC, takeMembers(op, 0));
  else arrive(op, op.choose(BARRIER_USES), 0, op.instruction.operands.length === 2);
}

function reduceAtBarrier(op: Operation, type: Type): void {
  op.flag('red');
  const { length } = op.instruction.operands;
  arrive(op, op.choose(BARRIER_USES), 1, length === 4, op.word(length - 1, PRED));
  collect(op, type);
}

/** Barriers, and the operations of a warp. */
export const SYNC_ROWS: InstructionRow[] = [
  row('bar', '', [1, 2], barrier),
  row('barrier', '', [0, 2], barrier),
  row('bar', 'u32 pred', [3, 4], reduceAtBarrier),
  row('barrier', 'u32 pred', [3, 4], reduceAtBarrier),
  row('shfl', 'b32', 5, (op, type) => {
    const { taints } = op;
    if (taints) op.code.emit(`t.taint=${taints.of(op.register(1))};`);
    op.waitFor(op.choose(SHUFFLES), takeMembers(op, 4), op.word(1), op.word(2), op.word(3));
    const result = op.register(op.pair(0)[0]);
    if (result) taints?.give(result, 't.resultTaint');
    collect(op, type);
  }),
  row('vote', 'pred b32', 3, (op, type) => {
    op.waitFor(op.choose(VOTES), takeMembers(op, 2), op.word(1, PRED));
    collect(op, type);
  }),
  row('match', 'b32 b64', 3, (op, type) => {
    const { lo, hi } = op.read(1, type);
    op.waitFor(op.choose(MATCHES), takeMembers(op, 2), lo, hi);
    collect(op, U32);
  }),
  row('redux', 'b32 u32 s32', 3, (op, type) => {
    op.waitFor(op.choose(REDUCTIONS[type.isSigned ? 'signed' : 'unsigned']), takeMembers(op, 2), op.word(1));
    collect(op, type);
  }),
  row('elect', '', 2, (op) => {
    op.waitFor(ELECTION, takeMembers(op, 1));
    collect(op, U32);
  }),
  row('activemask', 'b32', 1, (op, type) => {
    op.waitFor(activeMask());
    collect(op, type);
  }),
];
