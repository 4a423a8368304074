// Holds the composed functions to the cases of record_standard.py.

import { thorough } from '@cu/testing';
import { expect } from 'vitest';
import { testBothWays } from '../unfused.ts';
import { readRecording } from './read-recording.mjs';
import { replay } from './replay-case.mjs';

const recording = readRecording(new URL('standard.br', import.meta.url));

/** Most cases cost a kernel, so the sample has about this many of each operation, and every refusal. */
const sampleSize = 6;

for (const operation of new Set(recording.cases.map((each) => each.operation))) {
  const own = recording.cases.filter((each) => each.operation === operation);
  const step = thorough ? 1 : Math.ceil(own.length / sampleSize);

  testBothWays(
    `${operation} agrees with NumPy`,
    async () => {
      const differences = [];
      for (const each of own.filter(({ refusal }, at) => refusal || at % step === 0)) {
        const difference = await replay(recording, each);
        if (difference) differences.push(`${each.source}: ${difference}`);
      }
      expect(differences).toEqual([]);
    },
    { timeout: 300_000, turn: operation.length },
  );
}
