import { readFileSync } from 'node:fs';
import { test } from '@cu/test/vitest';
import { expect } from 'vitest';
import { arraysOf } from '../src/cases/case.ts';
import { statistics } from '../src/stats/cases.ts';

const peers = readFileSync(new URL('../peers/stats.py', import.meta.url), 'utf8');
const firstOfEach = statistics.filter(
  ({ name }, index) => statistics.findIndex((other) => other.name.split(':')[0] === name.split(':')[0]) === index,
);

test.for(firstOfEach)('$name has a peer, gives results and leaves nothing else', (each) => {
  expect(peers).toContain(`"${each.name.split(':')[0]}":`);
  const inputs = each.makeInputs(0.3);
  const results = arraysOf(each.run(...inputs));
  expect(results[0].dataSync().length).toBeGreaterThan(0);
  for (const array of [...inputs, ...results]) array.dispose();
});
