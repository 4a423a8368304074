// Runs our benchmarks and the peers' in turn, each in a process of its own, for several rounds, so that a machine that
// drifts affects all alike.

import { writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { Device } from '@cu/context';
import { backend } from '@cu/driver';
import { wrongResults } from './cases/table.ts';
import { folder } from './commands.ts';
import { options, refuseOption } from './options.ts';
import { suites, tensor } from './suites.ts';

const peers = new Set<string>(Object.values(suites).flatMap((suite) => suite.peers));
peers.delete('cu');
if (options.peers?.some((peer) => !peers.has(peer))) refuseOption('peers', `none, or some of ${[...peers]}`);
const names = options.only ?? Object.keys(suites);
if (!names.every((name) => Object.hasOwn(suites, name))) refuseOption('only', `some of ${Object.keys(suites)}`);

if (options['fill-cache']) {
  tensor.fillCache();
  process.exit();
}

const named = Object.entries(suites).filter(([name]) => names.includes(name));
const chosen = named.filter(([, { cases = [] }]) => !options.filter || cases.length > 0);
if (chosen.length === 0) refuseOption('filter', 'to match the name of a case');

const machine = `${Device.get(0).name}, CUDA ${backend().cuDriverGetVersion()}, ${cpus()[0]?.model}, Node ${process.version}`;

process.env.CU_CACHE_DIR = join(folder, 'cache');

console.log(machine);
const saved: Record<string, unknown> = { machine };
for (const [name, suite] of chosen) {
  const { results, table } = await suite.measure();
  console.log(`\n${table}`);
  for (const problem of wrongResults(suite.cases ?? [], results)) {
    console.log(`- **wrong** ${problem}`);
    process.exitCode = 1;
  }
  saved[name] = { workload: suite.workload, results };
  if (options.json) writeFileSync(options.json, JSON.stringify(saved));
}
