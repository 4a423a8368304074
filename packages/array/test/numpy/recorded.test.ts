// Holds the package to the cases that record/ recorded from NumPy. README.md says what they cover.

import { execFile } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { onGpu } from '@cu/test';
import { compilerFlags } from '@cu/testing';
import { beforeAll, expect, test } from 'vitest';
import { cases, inputs, inputsOf } from './recording.mjs';
import { select } from './sample.mjs';

const selection = process.env.CU_TEST_NUMPY ?? (onGpu ? 'all' : 'sample');
const selected = select(selection);
const operationsOf = (some) => new Set(some.map(({ operation }) => operation));
let failures = [];

// Compiling takes most of the time, so all but the sample is shared out among processes.
beforeAll(async () => {
  const shares = selection === 'sample' ? 1 : Math.min(availableParallelism(), 16);
  const program = fileURLToPath(new URL('replay.mjs', import.meta.url));
  const replay = (_, share) =>
    promisify(execFile)(process.execPath, [...compilerFlags, program, selection, String(share), String(shares)], {
      maxBuffer: 1 << 26,
    });
  const outputs = await Promise.all(Array.from({ length: shares }, replay));
  failures = outputs.flatMap(({ stdout }) => stdout.split('\n').filter(Boolean)).map((line) => JSON.parse(line));
}, 1_800_000);

test.for([...operationsOf(selected)].sort())('%s agrees with NumPy', (name) => {
  const own = failures.filter(({ operation }) => operation === name);
  expect(own.map(({ source, way, difference }) => `${source}, ${way}: ${difference}`)).toEqual([]);
});

test.runIf(selection === 'sample')('the sample has values of every operation and every dtype', () => {
  const valued = selected.filter(({ result }) => result && result.bytes?.[1] !== 0);
  expect(operationsOf(valued)).toEqual(operationsOf(cases));
  expect(new Set(valued.flatMap(({ source }) => inputsOf(source).map((name) => inputs[name].dtype))).size).toBe(15);
});
