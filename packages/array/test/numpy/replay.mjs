// Replays recorded cases through the public API, and prints a line of JSON for each that differs from NumPy.
//   node replay.mjs SELECTION [SHARE SHARES]
// SELECTION is `sample`, `all`, or a regular expression for the source of cases.

import * as cu from '@cu/array';
import { withMachine } from '@cu/test';
import * as recording from './recording.mjs';
import { replay } from './replay-case.mjs';
import { select } from './sample.mjs';

const [selection, share = 0, shares = 1] = process.argv.slice(2);
// Neighbours have kernels in common, so each process takes them in runs.
const own = select(selection).filter((_, i) => Math.floor(i / 16) % Number(shares) === Number(share));
await withMachine({}, async () => {
  for (const each of own) {
    const { operation, source } = each;
    // Outside a scope, each operation has a kernel of its own, and takes another path to it.
    for (const [fusion, way] of [
      ['0', 'one by one'],
      ['1', 'in a scope'],
    ]) {
      process.env.CU_FUSION = fusion;
      const difference = await cu.scope(() => replay(recording, each));
      if (difference) console.log(JSON.stringify({ operation, source, way, difference }));
    }
  }
});
