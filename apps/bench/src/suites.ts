// Each benchmark: who takes part, how they take turns, and its table.

import { availableParallelism } from 'node:os';
import { Device } from '@cu/context';
import { arrayFigures, arrayWorkload } from './arrays/figures.ts';
import { arrayTable } from './arrays/table.ts';
import type { Case } from './cases/case.ts';
import type { CaseWorkload } from './cases/protocol.ts';
import { runCases } from './cases/runner.ts';
import { callTable } from './cases/table.ts';
import { cold, compiled, emptyCaches, folder, here, node, python, run } from './commands.ts';
import { type Contender, workload } from './common/figures.ts';
import { type Results, table } from './common/table.ts';
import { fileFigures, fileWorkload } from './files/figures.ts';
import { linalgFigures, linalgWorkload } from './linalg/figures.ts';
import { operations } from './operations/cases.ts';
import { filtered, isChosen, options } from './options.ts';
import { programs } from './programs/cases.ts';
import { programTables } from './programs/table.ts';
import { smallWorkload } from './small/figures.ts';
import { rateTable } from './small/table.ts';
import { solvers } from './solvers/cases.ts';
import { sparseFigures, sparseWorkload } from './sparse/figures.ts';
import { standardCases } from './standard/cases.ts';
import { statistics } from './stats/cases.ts';
import { sections, tensorCases } from './tensor/cases.ts';
import type { TensorJob, TensorWorkload } from './tensor/protocol.ts';
import { runInTurns } from './tensor/runner.ts';
import { Server } from './tensor/server.ts';
import { tensorTables } from './tensor/table.ts';

/** Runs a contender once. It gives its samples, or the JSON of them that it printed. */
type Measure = () => string | Promise<Record<string, number[]>>;

/** The benchmarks of one table. */
interface Suite {
  readonly workload: object;
  /** Those that `--peers` chooses among. */
  readonly peers: readonly Contender[];
  /** Those of its cases that `--filter` chooses, if it is a list of cases. Their results are checked against the peers'. */
  readonly cases?: readonly Case[];
  measure(): Promise<{ results: Results; table: string }>;
}

/** A suite whose contenders each run all of it in a round. */
interface WholeSuite extends Pick<Suite, 'workload' | 'cases'> {
  readonly contenders: Partial<Record<Contender, Measure>>;
  /** How many rounds it has without `--rounds`, if not five. */
  readonly rounds?: number;
  table(results: Results): string;
}

const { rounds, scale } = options;

async function measureAll(suite: WholeSuite, rounds: number): Promise<Results> {
  const all = Object.entries(suite.contenders) as [Contender, Measure][];
  const contenders = new Map(all.filter(([name]) => isChosen(name)));
  const results: Results = {};
  for (let round = 0; round < rounds; round++) {
    for (const [name, measure] of contenders) {
      try {
        const known = results[name] ?? {};
        const output = await measure();
        const samples: Record<string, number[]> = typeof output === 'string' ? JSON.parse(output) : output;
        for (const [key, values] of Object.entries(samples)) known[key] = [...(known[key] ?? []), ...values];
        results[name] = known;
      } catch (error) {
        if (name === 'cu') throw error;
        console.error(`Going on without ${name}: ${(error as Error).message}`);
        contenders.delete(name);
      }
    }
  }
  return results;
}

/** A suite that is a list of cases. `peers` has the argument that chooses each peer in the Python program. */
function caseSuite(
  name: string,
  all: readonly Case[],
  peers: Partial<Record<Contender, string>>,
  table: (cases: readonly Case[], results: Results) => string,
  settings: () => string[] = () => [],
): WholeSuite {
  const cases = filtered(all);
  const workload: CaseWorkload = { scale, samples: options.samples, sampleMs: 20, cpuPeers: options['cpu-peers'] };
  const job = { ...workload, cases: cases.map((each) => ({ name: each.name, inputs: each.describeInputs(scale) })) };
  const contenders: WholeSuite['contenders'] = {};
  for (const who of ['cu', ...Object.keys(peers)] as Contender[]) {
    const peer = peers[who];
    const command = peer ? [...python(name), peer] : node(name);
    contenders[who] = () => runCases(who, ['env', ...settings(), ...command], job);
  }
  return { workload, contenders, rounds: 1, cases, table: (results) => table(cases, results) };
}

const basicArgs = [here('../kernels/bench.ptx'), workload.launches, workload.copyBytes, workload.samples];
const { partLength, loopLaunches, threads, launchesPerThread, samples } = smallWorkload;
const smallArgs = [here('../kernels/small.ptx'), partLength, loopLaunches, threads, launchesPerThread, samples];

const eagerPeers = { PyTorch: 'torch', CuPy: 'cupy' };
const operationTable = callTable({ mean: 0.75, worst: 1.1 });
const functionTable = callTable({ mean: 0.7, worst: 1.15 });

const wholeSuites: Record<string, WholeSuite> = {
  basic: {
    workload,
    contenders: {
      cu: () => run(node('ours'), basicArgs[0]),
      C: () => run(compiled('driver'), ...basicArgs),
      CuPy: () => run(python('python'), 'cupy', ...basicArgs),
      'cuda.core': () => run(python('python'), 'core', ...basicArgs),
    },
    table,
  },
  small: {
    workload: smallWorkload,
    contenders: {
      cu: () => run(node('small'), smallArgs[0]),
      C: () => run(compiled('small'), ...smallArgs),
      CuPy: () => run(python('small'), ...smallArgs),
    },
    table: rateTable,
  },
  arrays: {
    workload: arrayWorkload,
    contenders: {
      cu: () => run(cold(node('arrays'))),
      CuPy: () => run(cold(python('arrays')), 'cupy', arrayWorkload),
      PyTorch: () => run(cold(python('arrays')), 'torch', arrayWorkload),
    },
    table: (results) => arrayTable(arrayFigures, results),
  },
  linalg: {
    workload: linalgWorkload,
    contenders: {
      cu: () => run(node('linalg')),
      PyTorch: () => run(python('linalg'), linalgWorkload),
    },
    table: (results) => arrayTable(linalgFigures, results),
  },
  sparse: {
    workload: sparseWorkload(scale),
    contenders: {
      cu: () => run(node('sparse'), sparseWorkload(scale)),
      CuPy: () => run(python('sparse'), 'cupy', sparseWorkload(scale)),
      PyTorch: () => run(python('sparse'), 'torch', sparseWorkload(scale)),
    },
    rounds: 1,
    table: (results) => arrayTable(sparseFigures, results),
  },
  files: {
    workload: fileWorkload(scale),
    contenders: {
      cu: () => run(node('files'), folder, fileWorkload(scale)),
      CuPy: () => run(python('files'), 'cupy', folder, fileWorkload(scale)),
      PyTorch: () => run(python('files'), 'torch', folder, fileWorkload(scale)),
    },
    rounds: 1,
    table: (results) => arrayTable(fileFigures, results),
  },
  programs: caseSuite(
    'programs',
    programs,
    { PyTorch: 'torch', JAX: 'jax', 'torch.compile': 'compile' },
    programTables,
    () => [...emptyCaches(), 'CUDA_CACHE_DISABLE=1', 'JAX_ENABLE_COMPILATION_CACHE=false'],
  ),
  operations: caseSuite('operations', operations, eagerPeers, operationTable),
  standard: caseSuite('standard', standardCases, eagerPeers, functionTable),
  solvers: caseSuite('solvers', solvers, eagerPeers, functionTable),
  stats: caseSuite('stats', statistics, eagerPeers, functionTable),
};

function inRounds(suite: WholeSuite): Suite {
  const measure = async () => {
    const results = await measureAll(suite, rounds ?? suite.rounds ?? 5);
    return { results, table: suite.table(results) };
  };
  return { ...suite, peers: Object.keys(suite.contenders) as Contender[], measure };
}

/** Its contenders stay running, and take turns on each case. */
function tensorSuite(): Suite & { fillCache(): void } {
  const cases = filtered(tensorCases);
  const { eager, 'cpu-peers': cpuPeers } = options;
  const workload: TensorWorkload = { scale, sampleMs: 12, batchMs: 1, elements: 1021, eager, cpuPeers };

  const makeJob = (): TensorJob => {
    const { major, minor } = Device.get(0).computeCapability;
    const described = cases.map(({ name, work, contenders, describeInputs }) => ({
      name,
      work,
      contenders: contenders.filter(isChosen),
      inputs: describeInputs(scale),
    }));
    return { ...workload, architecture: 10 * major + minor, cases: described };
  };
  const measure = async () => {
    const job = makeJob();
    // The driver compiles on one core, so several processes share our cases. A kernel that hangs is given up early.
    const length = Math.min(6, Math.ceil(availableParallelism() / 2));
    const ours = Array.from({ length }, () => new Server(node('tensor'), job, 30_000));
    const theirs = new Server(python('tensor'), job);
    const serverOf = (who: Contender, index: number) => (/^cu\b/.test(who) ? (ours[index % length] as Server) : theirs);
    const outcome = await runInTurns(job, rounds ?? 5, serverOf);
    const measured = sections.map((each) => ({ ...each, cases: each.cases.filter((one) => cases.includes(one)) }));
    return { results: outcome.results, table: tensorTables(measured, outcome) };
  };
  const fillCache = () => run(python('tensor'), '--fill-cache', makeJob());
  return { workload, peers: tensorCases.flatMap(({ contenders }) => contenders), cases, measure, fillCache };
}

/** The benchmark of tensor cores. */
export const tensor = tensorSuite();

/** Every benchmark, by the name that `--only` takes. */
export const suites: Record<string, Suite> = {
  ...Object.fromEntries(Object.entries(wholeSuites).map(([name, suite]) => [name, inRounds(suite)])),
  tensor,
};
