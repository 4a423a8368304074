// The command line of `npm run bench`.

import { readCommandLine, refuse, wholeNumber } from '@cu/command-line';
import type { Contender } from './common/figures.ts';

const usage = `Usage: npm run bench -- [OPTIONS]

Runs the benchmarks of docs/benchmarks.md, on cu and on its peers.

  --only NAMES      some of the benchmarks, as in arrays,linalg
  --peers NAMES     some of the peers, as in JAX,torch.compile, or none
  --filter PATTERN  only the cases whose names match this regular expression
  --rounds N        how many times each contender runs
  --samples N       of each case in a round (5)
  --scale POWER     makes the cases smaller: at 0.3 they suit the simulator (1)
  --json FILE       saves every sample
  --cpu-peers       runs the peers on the CPU
  --eager           has the host make each call of the tensor benchmark, in place of a graph
  --fill-cache      only compiles Triton's kernels, for a later run`;

const { values } = readCommandLine(usage, {
  options: {
    rounds: { type: 'string' },
    only: { type: 'string' },
    peers: { type: 'string' },
    json: { type: 'string' },
    filter: { type: 'string', default: '' },
    scale: { type: 'string', default: '1' },
    samples: { type: 'string', default: '5' },
    'cpu-peers': { type: 'boolean', default: false },
    eager: { type: 'boolean', default: false },
    'fill-cache': { type: 'boolean', default: false },
  },
});

/** Ends the process, since an option was given something other than `expected`. */
export function refuseOption(name: keyof typeof values, expected: string): never {
  return refuse(`--${name} needs ${expected}, and was given "${values[name]}".`, usage);
}

function readFilter(): RegExp {
  try {
    return new RegExp(values.filter, 'i');
  } catch {
    return refuseOption('filter', 'a regular expression');
  }
}

const scale = Number(values.scale);

/** What the command line chose. An absent list stands for all. */
export const options = {
  ...values,
  only: values.only?.split(','),
  peers: values.peers === 'none' ? [] : values.peers?.split(','),
  filter: values.filter ? readFilter() : undefined,
  rounds: values.rounds === undefined ? undefined : wholeNumber('rounds', values.rounds, 1, usage),
  samples: wholeNumber('samples', values.samples, 1, usage),
  scale: scale > 0 && scale <= 1 ? scale : refuseOption('scale', 'a number above 0 and up to 1'),
};

/** Whether `--peers` lets a contender run. */
export const isChosen = (who: Contender): boolean => who === 'cu' || (options.peers?.includes(who) ?? true);

/** The cases that `--filter` chooses. */
export function filtered<Each extends { readonly name: string }>(cases: readonly Each[]): Each[] {
  return cases.filter(({ name }) => options.filter?.test(name) ?? true);
}
