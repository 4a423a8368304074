// The class that users see: the array of core/, with the methods of each topic in ops/ and io/ put on its prototype.

import type { DType } from '@cu/base';
import { withoutExtraArguments } from './core/arguments.ts';
import { NDArray } from './core/ndarray.ts';
import { refuseSubscripts } from './core/subscripts.ts';
import { printing } from './io/print/inspect.ts';
import { type Transfers, transfers } from './io/transfers.ts';
import { type Closeness, closeness } from './ops/composed/close.ts';
import { type Convolutions, convolutions } from './ops/composed/convolve.ts';
import { type Composed, composed } from './ops/composed/methods.ts';
import { type NanSkipping, nanSkipping } from './ops/composed/nan-skipping.ts';
import { type Padding, padding } from './ops/composed/pad.ts';
import { type Rearranging, rearranging } from './ops/composed/rearrange.ts';
import { type Repeating, repeating } from './ops/composed/repeat.ts';
import { type Totals, totals } from './ops/composed/totals.ts';
import { type ComposedViews, composedViews } from './ops/composed/views.ts';
import { elementwiseMethods } from './ops/elementwise/methods.ts';
import type { Elementwise } from './ops/elementwise/signatures.ts';
import { type Indexing, indexing } from './ops/indexing/methods.ts';
import { type Reductions, reductions } from './ops/reduce/methods.ts';
import { type Cumulative, cumulative } from './ops/scan/methods.ts';
import { type Searching, searching } from './ops/search/methods.ts';
import { type Sorting, sorting } from './ops/sort.ts';
import { type Statistics, statistics } from './ops/statistics/methods.ts';
import { type Views, views } from './ops/views.ts';

/** The methods of an array, by topic. */
export interface NDArrayMethods<out D extends DType>
  extends Cumulative<D>,
    Sorting<D>,
    Searching<D>,
    Statistics<D>,
    Elementwise<D>,
    Reductions<D>,
    Composed<D>,
    Closeness,
    ComposedViews<D>,
    Convolutions<D>,
    NanSkipping<D>,
    Padding<D>,
    Rearranging<D>,
    Repeating<D>,
    Totals<D>,
    Indexing<D>,
    Transfers<D>,
    Views<D> {}

const topics: object[] = [
  printing,
  cumulative,
  sorting,
  searching,
  statistics,
  elementwiseMethods,
  reductions,
  composed,
  closeness,
  composedViews,
  convolutions,
  nanSkipping,
  padding,
  rearranging,
  repeating,
  totals,
  indexing,
  transfers,
  views,
];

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
