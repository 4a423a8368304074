// Puts each topic's methods on the class, which cannot import them, since they all import it.

import { withoutExtraArguments } from './arguments.ts';
import { elementwiseMethods } from './elementwise/methods.ts';
import { transfers } from './host/transfers.ts';
import { indexing } from './indexing/methods.ts';
import { NDArray } from './ndarray.ts';
import { printing } from './print/inspect.ts';
import { reductions } from './reduce/methods.ts';
import { cumulative } from './scan/cumulative.ts';
import { sorting } from './sort/sorting.ts';
import { refuseSubscripts } from './subscripts.ts';
import { views } from './views/methods.ts';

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
