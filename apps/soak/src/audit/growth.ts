// Whether the host's memory has grown, however many threads have come and gone.

/** The state of the process after a round. */
export interface HostReading {
  readonly mib: number;
  /** How many threads it has started so far. */
  readonly threadCount: number;
}

/** A single reading can be far off, with the simulator's garbage. */
const minReadingCount = 2;

/** Compares the last third of the readings with the first, and describes the change. It throws if that is too large. */
export function checkGrowth(readings: readonly HostReading[], slackMiB: number): string {
  const third = Math.ceil(readings.length / 3);
  // A leak lifts every later reading, and a heap that happens to be full only some.
  const early = readings.slice(0, third).reduce((most, reading) => (reading.mib > most.mib ? reading : most));
  const late = readings.slice(-third).reduce((least, reading) => (reading.mib < least.mib ? reading : least));
  const change = `${early.mib} to ${late.mib} MiB over ${late.threadCount - early.threadCount} threads`;
  if (third >= minReadingCount && late.mib - early.mib > slackMiB) {
    throw new Error(`The host's memory has grown from ${change}, and may grow by ${slackMiB} MiB.`);
  }
  return change;
}
