// Puts each topic's methods on the class, which cannot import them, since they all import it.

import { withoutExtraArguments } from './core/arguments.ts';
import { elementwiseMethods } from './ops/elementwise/methods.ts';
import { transfers } from './io/transfers.ts';
import { indexing } from './ops/indexing/methods.ts';
import { NDArray } from './core/ndarray.ts';
import { printing } from './io/print/inspect.ts';
import { reductions } from './ops/reduce/methods.ts';
import { cumulative } from './ops/scan/methods.ts';
import { sorting } from './ops/sort.ts';
import { refuseSubscripts } from './core/subscripts.ts';
import { views } from './ops/views.ts';

const topics: object[] = [printing, cumulative, sorting, elementwiseMethods, reductions, indexing, transfers, views];

for (const topic of topics) {
  for (const [name, method] of Reflect.ownKeys(topic).map((key) => [key, Reflect.get(topic, key)] as const)) {
    const takesAnyCount = typeof name === 'symbol' || name === 'slice';
    const value = takesAnyCount ? method : withoutExtraArguments(`array.${name}`, method);
    Object.defineProperty(NDArray.prototype, name, { value, writable: true, configurable: true });
  }
}

Object.defineProperty(NDArray.prototype, 'T', {
  get(this: NDArray) {
    return this.transpose();
  },
  configurable: true,
});

refuseSubscripts(NDArray.prototype);

export { NDArray };
