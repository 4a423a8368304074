// Which cases a run takes.

import { createHash } from 'node:crypto';
import { cases, inputs, inputsOf } from './recording.mjs';

/** How many of each operation's cases with elements the sample has. Most cost a kernel. */
const withElements = process.env.CU_TEST_THOROUGH ? 4 : 1;
/** How many of its refusals and empty results, which cost next to nothing. */
const withoutElements = 20;
/** Inputs of more elements take the simulator too long. */
const maxSize = 2000;

/** The cases of `all`, of the `sample`, or whose source matches a regular expression. */
export function select(selection) {
  if (selection === 'all') return cases;
  if (selection === 'sample') return sample();
  const pattern = new RegExp(selection);
  return cases.filter(({ source }) => pattern.test(source));
}

/** The same cases every time, and hardly other ones when more are recorded. */
function sample() {
  const taken = new Map();
  const hashed = cases.map((each) => [createHash('sha1').update(each.source).digest().readUInt32LE(), each]);
  const shuffled = hashed.sort(([a], [b]) => a - b).map(([, each]) => each);
  return shuffled.filter(({ operation, source, result, refusal }) => {
    const sizes = inputsOf(source).map((name) => inputs[name].shape.reduce((a, b) => a * b, 1));
    if (Math.max(...sizes) > maxSize) return false;
    const isFree = refusal !== undefined || sizes.includes(0) || result.bytes?.[1] === 0;
    const key = `${operation} ${isFree}`;
    taken.set(key, (taken.get(key) ?? 0) + 1);
    return taken.get(key) <= (isFree ? withoutElements : withElements);
  });
}
