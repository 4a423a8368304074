// Random sequences of driver calls, valid and not, from three threads. On a GPU the simulator's answers are held to the
// driver's, and elsewhere to a recording of those. CU_TEST_SEQUENCES=N tries N seeds instead of the recorded ones alone.

import { setBackend } from '@cu/driver';
import { simulator } from '@cu/sim';
import { onGpu, runProgram, thorough } from '@cu/testing';
import { expect, test } from 'vitest';
import { recording } from './recording.ts';
import { play } from './sequences/play.mjs';

const check = recording('sequences');
const recordedSeeds = 4;
const seedCount = Number(process.env.CU_TEST_SEQUENCES ?? (thorough ? recordedSeeds : 2));
const seeds = Array.from({ length: seedCount }, (_, i) => i + 1);
const length = 1200;
/** Each stretch of this many calls has a digest, so that even without a GPU a difference is found to within one. */
const stretch = 40;

async function onSimulator(seed: number, length: number) {
  using cu = simulator({ seed: seed - 1 });
  setBackend(cu);
  const steps = [];
  for await (const step of play(seed, length)) steps.push(step);
  return steps;
}

/** The driver gets a process for each sequence, since it cannot be started afresh, and might crash. */
async function onDriver(seed: number): Promise<string[]> {
  const program = new URL('./sequences/print.mjs', import.meta.url);
  const { stdout, stderr, signal } = await runProgram(program, { args: [seed, length].map(String) });
  return `${stdout}${signal ? ` -> ${signal}` : stderr}`.split('\n');
}

const lineOf = ({ call, answer }) => `${call} -> ${answer}`;

/** Fails with the first `count` calls, and what is wrong with the last of them. */
function fail(steps, count: number, ...trouble: string[]): never {
  const lines = steps.slice(0, count).map((step, index) => `${String(index + 1).padStart(5)} ${lineOf(step)}`);
  const heading = 'Each line has a thread, its stack of contexts, its call, and the answer of the simulator.';
  throw new Error([trouble[0], heading, ...lines, ...trouble, steps[count - 1].message ?? ''].join('\n'));
}

/** Where the first stretch that differs from the recording ends, and what the recording says of it. */
function againstRecording(seed: number, lines: string[]): [end: number, problem: string] | undefined {
  for (let start = 0; start < length; start += stretch) {
    const output = lines.slice(start, start + stretch).join('\n');
    try {
      check(`${seed} from call ${String(start + 1).padStart(4, '0')}`, { inputs: [`${seed} ${length}`], output });
    } catch (error) {
      return [start + stretch, error.message];
    }
  }
}

test.for(seeds)("sequence %i gets the driver's answers, and no finding", async (seed) => {
  const [fromDriver, steps] = await Promise.all([onGpu && onDriver(seed), onSimulator(seed, length)]);
  const lines = steps.map(lineOf);
  const mismatch = seed <= recordedSeeds && againstRecording(seed, fromDriver || lines);

  const differing = lines.findIndex((line, index) => fromDriver && line !== fromDriver[index]);
  if (differing >= 0) fail(steps, differing + 1, `The driver has: ${fromDriver[differing]}`);
  const own = steps.findIndex(({ answer }) => answer.startsWith('CU_'));
  if (own >= 0) fail(steps, own + 1, 'The last answer is none that the driver gives.');
  if (mismatch) fail(steps, mismatch[0], `One of the last ${stretch} calls differs from the recording.`, mismatch[1]);
});

test('a sequence gets the same handles, addresses and times every time', async () => {
  // Where managed memory lies on the host is the operating system's choice.
  const isSimulated = ({ call }) => !call.includes('cuPointerGetAttribute(4');
  const values = async () => (await onSimulator(9, 250)).filter(isSimulated).map(({ value }) => value);
  expect(await values()).toEqual(await values());
});
