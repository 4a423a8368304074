import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { runProgram, thorough } from '@cu/testing';
import { beforeAll, expect, test } from 'vitest';
import { buildFake, missingForFakes } from './fakes/build.ts';
import { describeUnless } from './tools.ts';

const packages = fileURLToPath(new URL('../..', import.meta.url));
const program = new URL('programs/load.mjs', import.meta.url);

const entries = readdirSync(packages).flatMap((folder) => {
  const manifest = join(packages, folder, 'package.json');
  const { name, exports } = JSON.parse(readFileSync(manifest, 'utf8'));
  // vitest lets its tests be declared only under its own runner, and a manifest is no code.
  const subpaths = Object.keys(exports).filter((subpath) => !['./vitest', './package.json'].includes(subpath));
  return subpaths.map((subpath) => ({ manifest, specifier: name + subpath.slice(1) }));
});
const withEffects = ['@cu/context/autoinit', '@cu/sim/register'];
const inert = entries.filter(({ specifier }) => !withEffects.includes(specifier));

async function driversAfter(how, some, options): Promise<string[]> {
  const outcome = await runProgram(program, { args: [how, JSON.stringify(some)], ...options });
  expect(outcome).toMatchObject({ exitCode: 0, stderr: '' });
  return JSON.parse(outcome.stdout);
}

test('require loads all entries that have no effects', () => driversAfter('require', inert, { simulated: false }));

test.each(entries.filter((entry) => thorough || !inert.includes(entry)))('require loads $specifier alone', (entry) =>
  driversAfter('require', [entry], entry.specifier === '@cu/context/autoinit' ? {} : { simulated: false }),
);

describeUnless(missingForFakes, 'with a driver installed', () => {
  let driver: string;
  beforeAll(() => {
    driver = buildFake('minimal.c');
  });
  const importing = (some) => driversAfter('import', some, { env: { CU_CUDA_LIBRARY: driver }, simulated: false });

  test('importing the packages loads no libcuda', async () => {
    expect(await importing(inert)).toEqual([]);
  });

  test('asking for the backend loads it', async () => {
    const entry = entries.find(({ specifier }) => specifier === '@cu/driver');
    expect(await importing([{ ...entry, call: 'backend' }])).toEqual([driver]);
  });
});
