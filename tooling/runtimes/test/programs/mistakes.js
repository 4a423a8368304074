// Prints what becomes of kernels whose mistakes show only if the names around them are known, and of correct ones like them.

import * as api from '@cu/kernel';
import { globalIndex, kernel, range, threadIdx, variable, when } from '@cu/kernel';

function storeBelow(p, i, n) {
  if (i.lt(n)) p.set(i, 1);
}

const bodies = {
  tested(p, n) {
    if (globalIndex().lt(n)) p.set(0, 1);
  },
  qualified(p, n) {
    if (api.globalIndex().lt(n)) p.set(0, 1);
  },
  compared: (p) => when(threadIdx.x === 0, () => p.set(0, 1)),
  dropped(p, n) {
    const sum = variable('float32', 0);
    range(n, (i) => sum.add(p.at(i)));
    p.set(0, sum);
  },
  inHelper: (p, n) => storeBelow(p, globalIndex(), n),
  correct: (p, n) => when(globalIndex().lt(n), () => void p.at(0).sqrt()),
};

const outcomes = {};
process.emitWarning = ({ code, message }) => {
  outcomes[/kernel (\w+)/.exec(message)[1]] = `${code} ${/mistakes\.js:\d+/.exec(message)}`;
};
for (const [name, body] of Object.entries(bodies)) {
  try {
    kernel(name, ['float32*', 'uint32'], body);
  } catch ({ code }) {
    outcomes[name] = code;
  }
}
console.log(JSON.stringify(outcomes));
