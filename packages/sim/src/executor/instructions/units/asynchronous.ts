// Copies that run beside their thread, and the barriers in memory that they can arrive at.

import { WINDOWS } from '../../address-space.ts';
import { AsyncCopy, copiesOf } from '../../builtins/async-copy.ts';
import { MemoryBarrierAccess, PENDING_MASK } from '../../builtins/memory-barrier.ts';
import { CACHE_HINTS } from '../../codegen/location.ts';
import type { Operation } from '../../codegen/operation.ts';
import { type InstructionRow, row } from '../../codegen/row.ts';
import { knownNumber, PRED, U32, U64 } from '../../codegen/types.ts';
import type { Access } from '../../interface.ts';
import { State, type Thread } from '../../runtime/thread.ts';
import { readAddress, takePointerSpace } from './address.ts';

function issueCopy(op: Operation): void {
  if (!op.option(['shared', 'shared::cta']) || !op.flag('global')) op.unsupported();
  const hasSourceSize = op.instruction.operands.length > (op.flag('L2::cache_hint') ? 4 : 3);
  op.ignore(CACHE_HINTS);
  const byteCount = knownNumber(op.word(2)) ?? 0;
  if (![4, 8, 16].includes(byteCount)) op.invalid('copies 4, 8 or 16 bytes');
  let sourceBytes = `${byteCount}`;
  // In place of a size there may be a predicate, which says to ignore the source.
  if (hasSourceSize) sourceBytes = op.register(3)?.bits === 1 ? `${op.word(3, PRED)}?0:${byteCount}` : op.word(3);
  const [target, { lo, hi }] = [readAddress(op, 0, 'shared'), readAddress(op, 1, 'global')];
  const copy = op.code.bind(new AsyncCopy(byteCount, op.instruction.line));
  op.code.emit(`${copy}.issue(t,${target.lo},${lo},${hi},${sourceBytes});`);
}

function copy(op: Operation): void {
  if (!op.flag('async')) op.unsupported();
  const copies = op.call(copiesOf, 't');
  if (op.flag('commit_group')) op.code.emit(`${copies}.commit();`);
  else if (op.flag('wait_group')) op.code.emit(`${copies}.wait(${op.word(0)});`);
  else if (op.flag('wait_all')) op.code.emit(`${copies}.commit();${copies}.wait(0);`);
  else issueCopy(op);
}

function missShared(thread: Thread, line: number): never {
  const deed = 'used an mbarrier that is not in shared memory.\n  Declare it __shared__.';
  return thread.fail('CUDA_ERROR_INVALID_ADDRESS_SPACE', line, deed);
}

/** An expression that calls a method for the barrier that operand `which` points at. */
function onBarrier(
  op: Operation,
  kind: Access['kind'],
  which: number,
  method: keyof MemoryBarrierAccess,
  ...args: (string | boolean)[]
): string {
  const { line } = op.instruction;
  const { lo, hi, space } = readAddress(op, which, takePointerSpace(op));
  if (space !== 'shared') op.code.emit(`if(${hi}!==${WINDOWS.shared})${op.call(missShared, 't', line)};`);
  return `${op.code.bind(new MemoryBarrierAccess(kind, line))}.${method}(${['t', lo, ...args].join()})`;
}

function arriveOnLanding(op: Operation): void {
  if (!op.flag('async') || !op.flag('mbarrier') || !op.flag('arrive')) op.unsupported();
  op.code.emit(`${onBarrier(op, 'atomic', 0, 'arriveOnLanding', op.flag('noinc'))};`);
}

function arrive(op: Operation, drops: boolean): void {
  op.ignore(/^(noComplete|release)$/);
  const count = op.instruction.operands.length > 2 ? op.word(2) : '1';
  const token = op.code.temporary(
    onBarrier(op, 'atomic', 1, 'arrive', count, drops ? count : '0', !op.flag('relaxed')),
  );
  op.write(0, U64, { lo: '0', hi: token });
}

/** `try_wait` may give up at any time, so it is the same as `test_wait`. */
function test(op: Operation): void {
  op.flag('acquire');
  // The others must have a turn between one test and the next.
  op.code.suspend(`t.state=${State.paused};`);
  const parity = op.flag('parity') ? `${op.word(2)}&1` : `${op.read(2, U64).hi}>>>31`;
  op.write(0, PRED, op.code.temporary(onBarrier(op, 'read', 1, 'test', parity, !op.flag('relaxed'))));
}

const BARRIER_OPERATIONS: Record<string, (op: Operation) => void> = {
  init: (op) => op.code.emit(`${onBarrier(op, 'write', 0, 'init', op.word(1))};`),
  inval: (op) => op.code.emit(`${onBarrier(op, 'write', 0, 'invalidate')};`),
  arrive: (op) => arrive(op, false),
  arrive_drop: (op) => arrive(op, true),
  test_wait: test,
  try_wait: test,
  pending_count: (op) => op.write(0, U32, `${op.read(1, U64).hi}&${PENDING_MASK}`),
};

/** `cp.async` and `mbarrier`. Bulk copies have more operands than any that is simulated, and must still load. */
export const ASYNCHRONOUS_ROWS: InstructionRow[] = [
  row('cp', '', [0, 8], copy),
  row('cp', 'b64', [1, 8], arriveOnLanding),
  row('mbarrier', 'b64', [1, 4], (op) => {
    op.ignore(/^(cta|cluster)$/);
    op.choose(BARRIER_OPERATIONS)(op);
  }),
];
