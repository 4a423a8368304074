import { cleanUp } from '@cu/context/internal';
import { copyElements } from './elementwise/engine.ts';
import { broadcastStrides, type Layout, type Shape, sameShape } from './layout.ts';
import type { NDArray } from './ndarray.ts';
import { allocate, type Place, viewOf } from './place.ts';
import { reshaped } from './slicing.ts';

/** The arrays that an operation makes along the way, for where their count depends on its operands. */
export class Temporaries implements Disposable {
  readonly #place: Place;
  readonly #arrays = new Set<NDArray>();

  constructor(place: Place) {
    this.#place = place;
  }

  /** Takes an array, to dispose of it. */
  add<A extends NDArray>(x: A): A {
    this.#arrays.add(x);
    return x;
  }

  /** Spares arrays, which have become the results. */
  release(arrays: readonly NDArray[]): readonly NDArray[] {
    for (const x of arrays) this.#arrays.delete(x);
    return arrays;
  }

  /** A contiguous copy. */
  copy(x: NDArray): NDArray {
    const copy = this.add(allocate(this.#place, x.shape, x.dtype));
    copyElements(this.#place, copy, x);
    return copy;
  }

  /** `x` as a shape that it broadcasts to. */
  broadcast(x: NDArray, shape: Shape): NDArray {
    if (sameShape(x.shape, shape)) return x;
    return this.add(viewOf(x, { shape, strides: broadcastStrides(x, shape), offset: x.offset }));
  }

  /** `x` in a shape of its size, copied if no strides can give that. */
  reshaped(x: NDArray, shape: Shape): NDArray {
    if (sameShape(x.shape, shape)) return x;
    const source = reshaped(x, shape) ? x : this.copy(x);
    return this.add(viewOf(source, reshaped(source, shape) as Layout));
  }

  [Symbol.dispose](): void {
    cleanUp(Array.from(this.#arrays, (x) => () => x.dispose()));
  }
}
