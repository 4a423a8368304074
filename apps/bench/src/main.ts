// Runs our benchmarks and the peers' in turn, each in a process of its own, for several rounds, so that a machine that
// drifts affects all alike.

import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { Device } from '@cu/context';
import { backend } from '@cu/driver';
import { type Contender, type Samples, workload } from './figures.ts';
import { type Results, table } from './table.ts';

const { values: options } = parseArgs({
  options: { rounds: { type: 'string', default: '5' }, json: { type: 'string' } },
});
const rounds = Number(options.rounds);
if (!Number.isInteger(rounds) || rounds < 1) throw new Error(`--rounds needs a whole number, not "${options.rounds}".`);

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const run = (command: string, ...args: string[]): string =>
  execFileSync(command, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });

const machine = `${Device.get(0).name}, CUDA ${backend().cuDriverGetVersion()}, ${cpus()[0]?.model}, Node ${process.version}`;
const ptx = here('../kernels/bench.ptx');
const sizes = [workload.launches, workload.copyBytes, workload.samples].map(String);
const folder = mkdtempSync(join(tmpdir(), 'cu-bench-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
process.env.CU_CACHE_DIR = join(folder, 'cache');

let program: string | undefined;
function runC(): string {
  if (!program) run('nvcc', '-O2', '--cudart=none', here('../peers/driver.c'), '-lcuda', '-o', join(folder, 'driver'));
  program = join(folder, 'driver');
  return run(program, ptx, ...sizes);
}

const contenders = new Map<Contender, () => string>([
  ['cu', () => run(process.execPath, here('ours.js'), ptx)],
  ['C', runC],
  ['CuPy', () => run('python3', here('../peers/python.py'), 'cupy', ptx, ...sizes)],
  ['cuda.core', () => run('python3', here('../peers/python.py'), 'core', ptx, ...sizes)],
]);

const results: Results = {};
for (let round = 0; round < rounds; round++) {
  for (const [name, measure] of contenders) {
    try {
      const samples: Samples = results[name] ?? {};
      for (const [key, values] of Object.entries(JSON.parse(measure())) as [keyof Samples, number[]][]) {
        samples[key] = [...(samples[key] ?? []), ...values];
      }
      results[name] = samples;
    } catch (error) {
      if (name === 'cu') throw error;
      console.error(`Going on without ${name}: ${(error as Error).message}`);
      contenders.delete(name);
    }
  }
}

console.log(`${machine}\n\n${table(results)}`);
if (options.json) writeFileSync(options.json, JSON.stringify({ machine, workload, results }));
