// Reading and writing a vector. A thread gets the same elements with every `VectorAccess`.

import type { DType } from '@cu/base';
import type { Pointer, Value } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { type Element, loadElement, loadElements, storeElements, type VectorAccess } from '../element.ts';

/** An array in a kernel. */
export interface ArrayParam {
  readonly pointer: Pointer;
  readonly dtype: DType;
}

/** Where a vector of an operand starts. An operand without memory is an index, whose offsets are its values. */
export class VectorCursor {
  readonly #memory: ArrayParam | undefined;
  readonly #access: VectorAccess;
  readonly #step: AnyValue;
  readonly #offset: AnyValue;

  constructor(memory: ArrayParam | undefined, access: VectorAccess, step: AnyValue, offset: AnyValue) {
    this.#memory = memory;
    this.#access = access;
    this.#step = step;
    this.#offset = offset;
  }

  /** The cursor that is `offset` elements further on. */
  moved(offset: AnyValue): VectorCursor {
    return new VectorCursor(this.#memory, this.#access, this.#step, this.#offset.add(offset));
  }

  /** The cursor of one element of the vector. */
  within(index: AnyValue): VectorCursor {
    return this.moved(index.to(this.#step.type).mul(this.#step));
  }

  load(length: number): Element[] {
    const { pointer, dtype } = this.#memory as ArrayParam;
    if (this.#access === 'vector') return loadElements(pointer, dtype, this.#offset, length);
    if (this.#access === 'broadcast') return Array(length).fill(loadElement(pointer, dtype, this.#offset));
    return this.#offsets(length).map((offset) => loadElement(pointer, dtype, offset));
  }

  store(elements: readonly Element[]): void {
    const { pointer, dtype } = this.#memory as ArrayParam;
    if (this.#access === 'vector') storeElements(pointer, dtype, this.#offset, elements);
    else {
      for (const [index, offset] of this.#offsets(elements.length).entries()) {
        storeElements(pointer, dtype, offset, elements.slice(index, index + 1));
      }
    }
  }

  indices(length: number): Value<'int64'>[] {
    return this.#offsets(length).map((offset) => offset.to('int64'));
  }

  #offsets(length: number): AnyValue[] {
    return Array.from({ length }, (_, index) => (index === 0 ? this.#offset : this.#step.mulAdd(index, this.#offset)));
  }
}
