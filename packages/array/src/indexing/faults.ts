// How a kernel says that it met an index out of range. It writes to pinned memory, which the host looks at after each
// read, so neither the operation nor the read waits for anything more.

import { type ContextState, pin } from '@cu/context/internal';
import type { CudaError } from '@cu/driver';
import { cudaError, singleton, warn, warnDirectly } from '@cu/driver/internal';
import { fence, type Pointer, type Value, when } from '@cu/kernel';
import { afterHostReads } from '../host/transfers.ts';
import type { Place } from '../place.ts';

const calls = ['array.take', 'array.takeAlongAxis', 'array.put'] as const;

/** A call that takes indices. */
export type IndexingCall = (typeof calls)[number];

/** A tag, which is 0 until there is a fault, and the index. */
interface Report {
  readonly words: BigUint64Array;
  readonly pointer: number;
}

const reports = singleton('indexFaults', () => ({ byContext: new Map<ContextState, Report>(), isWatching: false }));

/** The error for an index that is not one of `size`. */
export function outOfRange(call: string, index: number | bigint, size: number, ...more: string[]): CudaError {
  return cudaError(
    'CU_INDEX_OUT_OF_RANGE',
    `${call} was given the index ${index}, which is out of range for a size of ${size}.`,
    ...more,
    `Indices go from ${-size} to ${size - 1}, unless "mode" is 'wrap' or 'clip'.`,
  );
}

/** The arguments by which a kernel calls `reportFault`: where to write, and all that the host must know but the index. */
export function faultArguments(
  { context }: Place,
  call: IndexingCall,
  size: number,
  isSigned: boolean,
): [number, bigint] {
  const { pointer } = reports.byContext.get(context) ?? newReport(context);
  return [pointer, (BigInt(size) << 8n) | BigInt(((calls.indexOf(call) + 1) << 1) | Number(isSigned))];
}

/** In a kernel: reports an index, unless another is waiting for the host already. */
export function reportFault(report: Pointer<'uint64'>, tag: Value<'uint64'>, index: Value<'uint64'>): void {
  when(report.at(0, { order: 'relaxed' }).eq(0), () => {
    report.set(1, index, { order: 'relaxed' });
    fence('system');
    report.set(0, tag, { order: 'relaxed' });
  });
}

function newReport(context: ContextState): Report {
  if (!reports.isWatching) {
    process.once('exit', () => {
      warnDirectly();
      warnOfUnread(() => true);
    });
  }
  reports.isWatching = true;
  warnOfUnread((other) => !other.isLive);
  const { row, memory, byteOffset } = pin(context, 'stagingMemory', 16);
  context.fixtures.add(row);
  const pointer = context.within((cu) => cu.cuMemHostGetDevicePointer(new Uint8Array(memory, byteOffset, 1), 0));
  const report = { words: new BigUint64Array(memory, byteOffset, 2), pointer };
  reports.byContext.set(context, report);
  return report;
}

function takeFault({ words }: Report): CudaError | undefined {
  const tag = Atomics.load(words, 0);
  if (tag === 0n) return undefined;
  const bits = Atomics.load(words, 1);
  Atomics.store(words, 0, 0n);
  const call = calls[Number((tag & 0xffn) >> 1n) - 1] as IndexingCall;
  const outcome = call === 'array.put' ? 'stored nothing' : 'gave zeros';
  const lateness = `The index was on the device, so this was found only after the call, which ${outcome} for it.`;
  return outOfRange(call, tag & 1n ? BigInt.asIntN(64, bits) : bits, Number(tag >> 8n), lateness);
}

/** Forgets the contexts that will have no more reads. */
function warnOfUnread(isOver: (context: ContextState) => boolean): void {
  for (const [context, report] of reports.byContext) {
    if (!isOver(context)) continue;
    reports.byContext.delete(context);
    const fault = takeFault(report);
    if (fault) warn('CU_INDEX_OUT_OF_RANGE', fault.message);
  }
}

afterHostReads((context) => {
  const report = reports.byContext.get(context);
  const fault = report && takeFault(report);
  if (fault) throw fault;
});
