// Whether the host's memory has grown by more than the manual says that threads leave.

/** The state of the process after a round. */
export interface HostReading {
  readonly mib: number;
  /** How many threads it has started so far. */
  readonly threadCount: number;
}

/** What koffi keeps of a busy thread for good, with the pages of the heap that those blocks keep resident. */
const perThreadMiB = 96 / 1024;
/** A single reading can be far off, with the simulator's garbage. */
const minReadingCount = 2;

/** Compares the last third of the readings with the first, and describes the change. It throws if that is too large. */
export function checkGrowth(readings: readonly HostReading[], slackMiB: number): string {
  const third = Math.ceil(readings.length / 3);
  const net = ({ mib, threadCount }: HostReading): number => mib - threadCount * perThreadMiB;
  // A leak lifts every later reading, and a heap that happens to be full only some.
  const early = readings.slice(0, third).reduce((most, reading) => (net(reading) > net(most) ? reading : most));
  const late = readings.slice(-third).reduce((least, reading) => (net(reading) < net(least) ? reading : least));
  const change = `${early.mib} to ${late.mib} MiB over ${late.threadCount - early.threadCount} threads`;
  if (third >= minReadingCount && net(late) - net(early) > slackMiB) {
    throw new Error(`The host's memory has grown from ${change}, which is more than they leave.`);
  }
  return change;
}
