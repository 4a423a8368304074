import { type ParseArgsConfig, parseArgs } from 'node:util';

/** Ends the process with status 2, after saying what is wrong with its command line. */
export function refuse(problem: string, usage: string): never {
  console.error(`${problem}\n\n${usage}`);
  return process.exit(2);
}

/** The whole number that the option `name` was given. Anything else, or one below `least`, is refused with `usage`. */
export function wholeNumber(name: string, given: string | number, least: number, usage: string): number {
  const value = Number(given);
  if (given !== '' && Number.isSafeInteger(value) && value >= least) return value;
  return refuse(`--${name} needs a whole number from ${least} up, and was given "${given}".`, usage);
}

/** Prints `usage` and ends the process, if its command line has `--help` or `-h`. */
export function answerHelp(usage: string): void {
  const { values } = parseArgs({ options: { help: { type: 'boolean', short: 'h' } }, strict: false });
  if (!values.help) return;
  console.log(usage);
  process.exit(0);
}

/** Node's `parseArgs`, which also answers `--help`, and refuses with `usage` what it cannot read. */
export function readCommandLine<const Config extends ParseArgsConfig>(
  usage: string,
  config = {} as Config,
): ReturnType<typeof parseArgs<Config>> {
  answerHelp(usage);
  try {
    return parseArgs(config);
  } catch (error) {
    return refuse((error as Error).message, usage);
  }
}
