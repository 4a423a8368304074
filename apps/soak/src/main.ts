// The soak test: rounds of Workers that use the library at random, with a check of memory after each.

import { Worker } from 'node:worker_threads';
import { Device } from '@cu/context';
import { backend, CudaError, setBackend } from '@cu/driver';
import { type Simulator, simulator } from '@cu/sim';
import { Audit } from './audit/audit.ts';
import { gpuGauge, simulatorGauge } from './audit/gauges.ts';
import { Dice } from './common/dice.ts';
import { fail } from './common/fail.ts';
import { departures, excuses, type Hazards } from './common/protocol.ts';
import { Seat } from './common/seat.ts';
import { Tally } from './common/tally.ts';
import { moves } from './moves/table.ts';
import { readOptions } from './options.ts';
import { Round, type Table } from './rounds/round.ts';

const { seconds, seed, workers, patience } = readOptions();

/** The rounds' hazards, over and over. A GPU has no failures. The first three rounds have all of them, and none. */
const schedule: (keyof Hazards)[][] = [
  [],
  ['terminations', 'failures'],
  ['destructions'],
  ['terminations'],
  ['failures'],
  ['terminations', 'destructions', 'failures'],
  ['destructions', 'failures'],
  ['terminations', 'destructions'],
];
const minRoundCount = 3;

/** A simulated machine, if there is no GPU, or in place of the plain one of `@cu/sim/register`. */
function chooseMachine(): Simulator | undefined {
  try {
    if (!('fail' in backend()) && Device.all().length > 0) return undefined;
  } catch (error) {
    if (!(error instanceof CudaError) || process.env.CU_TEST_BACKEND === 'gpu') throw error;
  }
  const machine = simulator({ seed, devices: ['sm_90', { profile: 'sm_75', memoryPools: false }] });
  setBackend(machine);
  return machine;
}

const machine = chooseMachine();
const [moveNames, endings] = [
  [...Object.keys(moves), 'adopt'],
  [...departures, 'terminated'],
];
const table: Table = {
  machine,
  dice: new Dice(seed),
  tally: new Tally([...moveNames, ...endings, ...excuses]),
  ownSeat: new Seat(),
  seats: Array.from({ length: workers }, () => new Seat()),
  size: {
    workersPerSeat: Math.min(Math.ceil(seconds / 10), 3),
    maxMoveCount: Math.min(100 * seconds, machine ? 800 : 2000),
    maxLength: machine ? 1500 : 300_000,
  },
};
const { tally, ownSeat, seats } = table;

const memories = [ownSeat, ...seats].map(({ memory }) => memory);
new Worker(new URL('watchdog.js', import.meta.url), { workerData: { memories, patience } }).unref();
process.on('uncaughtException', (error) => fail('The main thread', error));

const devices = Device.all();
console.log(`Seed ${seed}, for ${seconds} s, on ${devices.map(({ name }) => name).join(' and ')}.`);
const audit = new Audit(devices, machine ? simulatorGauge(machine) : gpuGauge);

const startedAt = performance.now();
const msLeft = (): number => startedAt + 1000 * seconds - performance.now();
for (let index = 0; index < minRoundCount || msLeft() > 0; index++) {
  const names = schedule[index % schedule.length]?.filter((name) => machine || name !== 'failures') ?? [];
  const round = new Round(table, Object.fromEntries(names.map((name) => [name, true])));
  const bell = index < minRoundCount ? undefined : setTimeout(() => round.hurry(), msLeft());
  await round.play();
  clearTimeout(bell);

  ownSeat.announce('The main thread: measuring memory');
  const elapsed = ((performance.now() - startedAt) / 1000).toFixed(0);
  console.log(`Round ${index + 1} (${names.join(', ') || 'calm'}), ${elapsed} s: ${await audit.afterRound(round)}`);
  ownSeat.announce('');
}

console.log(`Moves: ${tally.describe(moveNames)}.`);
console.log(`Workers: ${tally.describe(endings)}.`);
console.log(`Errors that the manual allows: ${tally.describe(excuses)}.`);
console.log(`Passed: ${tally.total(moveNames)} moves by ${tally.total(endings)} Workers; ${audit.close()}.`);
