// Checks the program of one seed, from its generation to the report of a failure.

import { withMachine } from '@cu/test';
import { failureOf } from './compare.mjs';
import { generate } from './generator/generate.mjs';
import { print } from './program.mjs';
import { shrink } from './shrink.mjs';

export async function programOf(seed, scale) {
  let program;
  await withMachine({}, () => {
    program = generate(seed, scale);
  });
  return program;
}

/** Gives nothing if the runs agree, or else a report with the shrunk program. */
export async function check(seed, { scale, shrinks = true } = {}) {
  let program = await programOf(seed, scale);
  let failure = await failureOf(print(program), seed);
  if (!failure) return undefined;

  // Taking statements out can make the unfused run fail for a reason of its own, such as a leak, so that is not shrunk.
  if (shrinks && !failure.kind.includes('unfused')) {
    program = await shrink(program, async (source) => {
      const found = await failureOf(source, seed);
      if (found?.kind !== failure.kind) return false;
      failure = found;
      return true;
    });
  }
  const title = `Seed ${seed}${scale ? ` at the scale ${scale}` : ''}: ${failure.kind}.`;
  return `${title}\n\n${print(program)}\n\n${failure.message}\n`;
}
