// The barriers in shared memory that threads and copies arrive at.

import { MemoryBarrierAccess, PENDING_MASK } from '../../builtins/copies/memory-barrier.ts';
import type { Operation } from '../../codegen/operation.ts';
import { type InstructionRow, row } from '../../codegen/row.ts';
import { PRED, U32, U64 } from '../../codegen/types.ts';
import type { Access } from '../../interface.ts';
import { State } from '../../runtime/thread.ts';
import { readSharedAddress } from './address.ts';

/** An expression that calls a method for the barrier that operand `which` points at. */
function onBarrier(
  op: Operation,
  kind: Access['kind'],
  which: number,
  method: keyof MemoryBarrierAccess,
  ...args: (string | boolean)[]
): string {
  const address = readSharedAddress(op, which, 'an mbarrier');
  return `${op.code.bind(new MemoryBarrierAccess(kind, op.instruction.line))}.${method}(${['t', address, ...args].join()})`;
}

function arriveOnLanding(op: Operation): void {
  if (!op.flag('async') || !op.flag('arrive')) op.unsupported();
  op.code.emit(`${onBarrier(op, 'atomic', 0, 'arriveOnLanding', op.flag('noinc'))};`);
}

function arrive(op: Operation, drops: boolean): void {
  op.ignore(/^(noComplete|release)$/);
  const last = op.instruction.operands.length > 2 ? op.word(2) : '1';
  const [count, byteCount] = op.flag('expect_tx') ? ['1', last] : [last, '0'];
  const token = op.code.temporary(
    onBarrier(op, 'atomic', 1, 'arrive', count, drops ? count : '0', byteCount, !op.flag('relaxed')),
  );
  op.write(0, U64, { lo: '0', hi: token });
}

function expect(op: Operation, sign: '' | '-'): void {
  op.flag('relaxed');
  op.code.emit(`${onBarrier(op, 'atomic', 0, 'expect', `${sign}${op.word(1)}`)};`);
}

/** `try_wait` may give up at any time, so it is the same as `test_wait`. */
function test(op: Operation): void {
  op.flag('acquire');
  // The others must have a turn between one test and the next.
  op.code.suspend(`t.state=${State.paused};`);
  const parity = op.flag('parity') ? `${op.word(2)}&1` : `${op.read(2, U64).hi}>>>31`;
  op.write(0, PRED, op.code.temporary(onBarrier(op, 'read', 1, 'test', parity, !op.flag('relaxed'))));
}

const OPERATIONS: Record<string, (op: Operation) => void> = {
  init: (op) => op.code.emit(`${onBarrier(op, 'write', 0, 'init', op.word(1))};`),
  inval: (op) => op.code.emit(`${onBarrier(op, 'write', 0, 'invalidate')};`),
  arrive: (op) => arrive(op, false),
  arrive_drop: (op) => arrive(op, true),
  expect_tx: (op) => expect(op, ''),
  complete_tx: (op) => expect(op, '-'),
  test_wait: test,
  try_wait: test,
  pending_count: (op) => op.write(0, U32, `${op.read(1, U64).hi}&${PENDING_MASK}`),
};

/** `mbarrier`, and the arrival of `cp.async` at one. */
export const MEMORY_BARRIER_ROWS: InstructionRow[] = [
  row('cp.mbarrier', 'b64', 1, arriveOnLanding),
  row('mbarrier', 'b64', [1, 4], (op) => {
    op.ignore(/^(cta|cluster)$/);
    op.choose(OPERATIONS)(op);
  }),
];
