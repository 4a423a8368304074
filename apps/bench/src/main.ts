// Runs our benchmarks and the peers' in turn, each in a process of its own, for several rounds, so that a machine that
// drifts affects all alike.

import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { Device } from '@cu/context';
import { backend } from '@cu/driver';
import { arrayFigures, arrayWorkload } from './arrays/figures.ts';
import { arrayTable } from './arrays/table.ts';
import { type Contender, workload } from './common/figures.ts';
import { type Results, table } from './common/table.ts';
import { linalgFigures, linalgWorkload } from './linalg/figures.ts';
import { smallWorkload } from './small/figures.ts';
import { rateTable } from './small/table.ts';

/** The benchmarks of one table. A contender prints its samples as JSON. */
interface Suite {
  readonly workload: object;
  readonly contenders: Partial<Record<Contender, () => string>>;
  table(results: Results): string;
}

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const run = (command: string, ...args: unknown[]): string =>
  execFileSync(command, args.map(String), { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });

function runC(name: string, ...args: unknown[]): string {
  const program = join(folder, name);
  if (!existsSync(program)) run('nvcc', '-O2', '--cudart=none', here(`../peers/${name}.c`), '-lcuda', '-o', program);
  return run(program, ...args);
}

/** Runs a program with no compiled code in the driver's cache or in CuPy's. */
function runCold(command: string, ...args: unknown[]): string {
  const caches = mkdtempSync(join(folder, 'cold-'));
  return run('env', `CUDA_CACHE_PATH=${caches}/driver`, `CUPY_CACHE_DIR=${caches}/cupy`, command, ...args);
}

const basicArgs = [here('../kernels/bench.ptx'), workload.launches, workload.copyBytes, workload.samples];
const { partLength, loopLaunches, threads, launchesPerThread, samples } = smallWorkload;
const smallArgs = [here('../kernels/small.ptx'), partLength, loopLaunches, threads, launchesPerThread, samples];

const suites: Record<string, Suite> = {
  basic: {
    workload,
    contenders: {
      cu: () => run(process.execPath, here('ours.js'), basicArgs[0]),
      C: () => runC('driver', ...basicArgs),
      CuPy: () => run('python3', '-B', here('../peers/python.py'), 'cupy', ...basicArgs),
      'cuda.core': () => run('python3', '-B', here('../peers/python.py'), 'core', ...basicArgs),
    },
    table,
  },
  small: {
    workload: smallWorkload,
    contenders: {
      cu: () => run(process.execPath, here('small.js'), smallArgs[0]),
      C: () => runC('small', ...smallArgs),
      CuPy: () => run('python3', '-B', here('../peers/small.py'), ...smallArgs),
    },
    table: rateTable,
  },
  arrays: {
    workload: arrayWorkload,
    contenders: {
      cu: () => runCold(process.execPath, here('arrays.js')),
      CuPy: () => runCold('python3', '-B', here('../peers/arrays.py'), 'cupy', JSON.stringify(arrayWorkload)),
      PyTorch: () => runCold('python3', '-B', here('../peers/arrays.py'), 'torch', JSON.stringify(arrayWorkload)),
    },
    table: (results) => arrayTable(arrayFigures, results),
  },
  linalg: {
    workload: linalgWorkload,
    contenders: {
      cu: () => run(process.execPath, here('linalg.js')),
      PyTorch: () => run('python3', '-B', here('../peers/linalg.py'), JSON.stringify(linalgWorkload)),
    },
    table: (results) => arrayTable(linalgFigures, results),
  },
};

function measureAll(suite: Suite, rounds: number): Results {
  const contenders = new Map(Object.entries(suite.contenders) as [Contender, () => string][]);
  const results: Results = {};
  for (let round = 0; round < rounds; round++) {
    for (const [name, measure] of contenders) {
      try {
        const known = results[name] ?? {};
        for (const [key, values] of Object.entries<number[]>(JSON.parse(measure()))) {
          known[key] = [...(known[key] ?? []), ...values];
        }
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

const { values: options } = parseArgs({
  options: { rounds: { type: 'string', default: '5' }, only: { type: 'string' }, json: { type: 'string' } },
});
const rounds = Number(options.rounds);
if (!Number.isInteger(rounds) || rounds < 1) throw new Error(`--rounds needs a whole number, not "${options.rounds}".`);
const chosen = Object.entries(suites).filter(([name]) => name === (options.only ?? name));
if (chosen.length === 0) throw new Error(`--only needs ${Object.keys(suites).join(' or ')}, not "${options.only}".`);

const machine = `${Device.get(0).name}, CUDA ${backend().cuDriverGetVersion()}, ${cpus()[0]?.model}, Node ${process.version}`;
const folder = mkdtempSync(join(tmpdir(), 'cu-bench-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
process.env.CU_CACHE_DIR = join(folder, 'cache');

console.log(machine);
const saved: Record<string, unknown> = { machine };
for (const [name, suite] of chosen) {
  const results = measureAll(suite, rounds);
  console.log(`\n${suite.table(results)}`);
  saved[name] = { workload: suite.workload, results };
}
if (options.json) writeFileSync(options.json, JSON.stringify(saved));
