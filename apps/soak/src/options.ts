import { readCommandLine, wholeNumber } from '@cu/command-line';

const defaults = { seconds: 10, seed: 1, workers: 3, patience: 60 };

const usage = `Usage: node apps/soak/dist/main.js [options]
  --seconds ${defaults.seconds}   How long it runs. It finishes three rounds in any case.
  --seed ${defaults.seed}       Picks the moves. The order of threads is still the operating system's.
  --workers ${defaults.workers}    How many run at once.
  --patience ${defaults.patience}  After how many seconds in one step a thread counts as stuck.`;

/** The command line. If that is wrong, it says so and exits. */
export function readOptions(): typeof defaults {
  const options = Object.fromEntries(Object.keys(defaults).map((name) => [name, { type: 'string' } as const]));
  const given = Object.entries(readCommandLine(usage, { options }).values).map(([name, text]) => [
    name,
    wholeNumber(name, String(text), name === 'seed' ? 0 : 1, usage),
  ]);
  return { ...defaults, ...Object.fromEntries(given) };
}
