// What a meeting does to memory.

import { reduce } from './reduction.ts';
import type { Range, Request } from './request.ts';

const offsetOf = ({ allocation, address }: Range): number => address - allocation.base;
const bytesOf = ({ allocation, address, byteCount }: Range): Uint8Array => allocation.bytesAt(address, byteCount);

/** Moves the data of requests that agree, which are in the order of their ranks. */
export function exchange(requests: readonly Request[], checks: boolean): void {
  const { kind, dataType, op, shareBytes } = requests[0] as Request;
  const sources = requests.flatMap(({ reads }) => reads ?? []);
  const targets = requests.flatMap(({ writes }) => writes ?? []);
  // Memory that is gone was in a race with its free, which is found like any other.
  if (shareBytes === 0 || [...sources, ...targets].some(({ allocation }) => allocation.released)) return;

  if (op !== undefined) {
    const result = reduce(sources.map(bytesOf), dataType, op);
    for (const [rank, target] of targets.entries()) {
      const start = kind === 'ncclReduceScatter' ? rank * shareBytes : 0;
      bytesOf(target).set(result.subarray(start, start + shareBytes));
      if (checks) markWritten(target);
    }
    return;
  }
  for (const target of targets) {
    for (const [index, source] of sources.entries()) {
      const share = { ...target, address: target.address + index * shareBytes, byteCount: shareBytes };
      if (share.address === source.address) continue;
      bytesOf(share).set(bytesOf(source));
      const { written } = share.allocation.region;
      if (checks) written.copy(offsetOf(share), source.allocation.region.written, offsetOf(source), shareBytes);
    }
  }
}

/** Notes that all of a range has been written. */
export function markWritten(range: Range): void {
  if (!range.allocation.released)
    range.allocation.region.written.add(offsetOf(range), offsetOf(range) + range.byteCount);
}

/** The offset in its allocation of the first byte of a range that nothing has written, if there is one. */
export function firstUnwritten(range: Range): number | undefined {
  const { allocation, address, byteCount } = range;
  if (allocation.released || !allocation.region.written.bits) return undefined;
  const [{ written }, start] = [allocation.region, offsetOf(range)];
  for (let i = 0; i < byteCount; i++) if (!written.has(start + i)) return address + i - allocation.address;
  return undefined;
}
