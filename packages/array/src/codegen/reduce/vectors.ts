// Reading and writing a vector. However that is done, a thread gets the same elements.

import type { Pointer, Value } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { type Element, loadElement, loadElements, storeElements } from '../element.ts';
import type { DType } from '../../core/dtype.ts';

/** Whether the elements of a vector are side by side and aligned, are all one element, or are anywhere. */
export type Access = 'whole' | 'same' | 'apart';

/** An array in a kernel. */
export interface Memory {
  readonly pointer: Pointer;
  readonly dtype: DType;
}

/** Where a vector of a track starts. A track without memory is an index, whose offsets are its values. */
export class Cursor {
  readonly #memory: Memory | undefined;
  readonly #access: Access;
  readonly #step: AnyValue;
  readonly #offset: AnyValue;

  constructor(memory: Memory | undefined, access: Access, step: AnyValue, offset: AnyValue) {
    this.#memory = memory;
    this.#access = access;
    this.#step = step;
    this.#offset = offset;
  }

  /** The cursor that is `offset` elements further on. */
  moved(offset: AnyValue): Cursor {
    return new Cursor(this.#memory, this.#access, this.#step, this.#offset.add(offset));
  }

  /** The cursor of one element of the vector. */
  within(index: AnyValue): Cursor {
    return this.moved(index.to(this.#step.type).mul(this.#step));
  }

  load(length: number): Element[] {
    const { pointer, dtype } = this.#memory as Memory;
    if (this.#access === 'whole') return loadElements(pointer, dtype, this.#offset, length);
    if (this.#access === 'same') return Array(length).fill(loadElement(pointer, dtype, this.#offset));
    return this.#offsets(length).map((offset) => loadElement(pointer, dtype, offset));
  }

  store(elements: readonly Element[]): void {
    const { pointer, dtype } = this.#memory as Memory;
    if (this.#access === 'whole') storeElements(pointer, dtype, this.#offset, elements);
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
