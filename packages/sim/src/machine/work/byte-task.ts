import type { Allocation } from '../memory/allocation.ts';
import type { Report, Task } from './operation.ts';

/** How fast bytes move, in simulated time. */
export const bytesPerNs = { host: 50, device: 1500 } as const;

const latencyNs = 2000;
const bytesPerInstruction = 8;

/** A copy or a fill. */
export interface ByteWork {
  /** For messages: "A copy". */
  readonly what: string;
  readonly byteCount: number;
  readonly bytesPerNs: number;
  readonly touches: readonly Allocation[];
  readonly weight?: number;
  /** Does the bytes from `start`, a multiple of 8, to `end`. */
  move(start: number, end: number): void;
}

/** The task of a copy or a fill, which runs in slices as a kernel does. */
export function byteTask(work: ByteWork, checks: boolean): Task {
  const { byteCount } = work;

  function stillAllocated(report: Report): boolean {
    const freed = work.touches.find(({ released }) => released);
    if (freed && checks) {
      report(
        'CU_SIM_USE_AFTER_FREE',
        `${work.what} of ${byteCount} bytes was still queued when its memory was freed: ${freed}.\n` +
          'Free memory on the stream that uses it, or wait for that stream first.',
      );
    }
    return !freed;
  }

  return {
    weight: work.weight,
    start(_, report) {
      let position = 0;
      return {
        elapsedNs: latencyNs + Math.round(byteCount / work.bytesPerNs),
        get instructions() {
          return Math.ceil(position / bytesPerInstruction);
        },
        run(budget) {
          if (!stillAllocated(report)) return true;
          const start = position;
          position = Math.min(byteCount, start + Math.ceil(budget) * bytesPerInstruction);
          work.move(start, position);
          return position === byteCount;
        },
      };
    },
  };
}

/** Cuts the bytes from `start` to `end` of rows that are counted end to end into runs that each lie in one row. */
export function* runsOf(
  rowBytes: number,
  start: number,
  end: number,
): Generator<{ row: number; column: number; length: number }> {
  for (let position = start; position < end; ) {
    const column = position % rowBytes;
    const length = Math.min(rowBytes - column, end - position);
    yield { row: (position - column) / rowBytes, column, length };
    position += length;
  }
}
