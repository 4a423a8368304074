// Every form of every instruction that computes, bit for bit against the recording of a GPU; or, where the ISA
// allows an error, against the host's arithmetic. On a GPU this needs sm_90 or later. The instructions of sm_100 have
// never been run on a GPU: a GPU runs substitutes for them, whose digests are in a file of their own.

import { onGpu } from '@cu/testing';
import { describe, expect, test } from 'vitest';
import { entry, sharedRig } from '../executor/rig.ts';
import { APPROXIMATIONS, faultsOf } from './instructions/approximations.ts';
import { ATOMIC_FAMILIES } from './instructions/atomics.ts';
import { describeCase, type Family, hex, moduleOf, type Outcome, run } from './instructions/family.ts';
import { CONVERSION_FAMILIES, FLOAT_FAMILIES, SM_100_SUBSTITUTED_FAMILIES } from './instructions/floats.ts';
import { INTEGER_FAMILIES, VIDEO_FAMILIES } from './instructions/integers.ts';
import { recording } from './recording.ts';

const rig = sharedRig();
const recorded = recording('instructions');
const substitutes = recording('sm_100-substitutes');

function holdToRecording(family: Family, check = recorded): void {
  const forGpu = moduleOf(family, family.substitute);
  const { inputs, output, outcomes } = run(rig(), family, onGpu ? forGpu : moduleOf(family));
  const { settle } = family;
  for (const { form, cases, results } of settle ? outcomes : []) {
    results.set(results.map((result, index) => settle?.(result, form, cases[index] ?? []) ?? result));
  }
  check(family.name, { inputs: [forGpu, ...inputs], output, explain: (fromGpu) => differences(outcomes, fromGpu) });
}

/** The first wrong case of each form that has one. */
function differences(outcomes: readonly Outcome[], fromGpu: Buffer): string {
  const lines = outcomes.flatMap((outcome) => {
    const wanted = (index: number) => fromGpu.readBigUInt64LE(outcome.results.byteOffset + 8 * index);
    const wrong = outcome.results.findIndex((result, index) => result !== wanted(index));
    return wrong < 0 ? [] : [`${describeCase(outcome, wrong)}, not ${hex(wanted(wrong))}`];
  });
  return lines.join('\n  ');
}

describe.each([
  ['integers', INTEGER_FAMILIES],
  ['video', VIDEO_FAMILIES],
  ['floats', FLOAT_FAMILIES],
  ['conversions', CONVERSION_FAMILIES],
  ['atomics', ATOMIC_FAMILIES],
])('%s', (_, families) => {
  for (const family of families) test(family.name, () => holdToRecording(family));
});

describe('sm_100, against substitutes recorded on sm_90', () => {
  for (const family of SM_100_SUBSTITUTED_FAMILIES) test(family.name, () => holdToRecording(family, substitutes));
});

describe('within the stated error', () => {
  for (const approximation of APPROXIMATIONS) {
    const { family } = approximation;
    test(family.name, () => {
      const { outcomes } = run(rig(), family, moduleOf(family));
      expect(outcomes.flatMap((outcome) => faultsOf(outcome, approximation).slice(0, 3))).toEqual([]);
    });
  }
});

describe.skipIf(onGpu)('the simulator refuses', () => {
  test.each([
    'vadd.u32.u32.u32.sat %r0, %r1, %r2',
    'vadd.s32.s32.s32.min %r0, %r1, %r2, %r3',
    'vsub.u32.u32.u32 %r0.h1, %r1, %r2, %r3',
    'vmad.u32.u32.u32.shr7 %r0, %r1, %r2, %r3',
    'fma.rz.bf16 %h0, %h1, %h2, %h3',
  ])('%s, where a GPU departs from the ISA', (code) => {
    expect(() => rig().run(rig().kernel(entry(`${code};`)), {}, 0n)).toThrow(/CU_SIM_UNSUPPORTED/);
  });
});

describe.skipIf(onGpu)('the recording refuses', () => {
  const known = INTEGER_FAMILIES.find(({ name }) => name.startsWith('brev')) as Family;
  test.each<[string, Partial<Family>, RegExp]>([
    ['a case that it lacks', { name: 'new' }, /has not been recorded.*npm run record/s],
    ['other inputs', { forms: known.forms.slice(1) }, /has other inputs.*npm run record/s],
    ['other results', { settle: (result) => result ^ 1n }, /does not give what was recorded on NVIDIA/],
  ])('%s', (_, change, message) => {
    expect(() => holdToRecording({ ...known, ...change }, recording('instructions'))).toThrow(message);
  });
});
