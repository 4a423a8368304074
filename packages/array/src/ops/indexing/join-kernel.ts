// The kernel that joins many arrays. A piece has as many blocks as its size needs, and a block searches a table for its piece.

import type { DType } from '@cu/base';
import {
  blockIdx,
  type ConstPointer,
  loopWhile,
  type Pointer,
  select,
  type TracedKernel,
  threadIdx,
  variable,
  when,
} from '@cu/kernel';
import { type AnyValue, fromWords, libraryKernel, pointerAt, tableParam } from '@cu/kernel/internal';
import type { Addressing } from '../../codegen/addressing.ts';
import { convertElement, loadElement, storeElements } from '../../codegen/element.ts';
import { partType } from '../../core/dtype.ts';
import { loadCell, storeCell } from './cells.ts';

export const blockThreads = 256;
/** How many cells a thread loads before it stores any. */
const depth = 4;
export const blockCells = blockThreads * depth;

/**
 * A piece's row of the table starts with this many words: the two halves of its address, its first block, its count of cells,
 * and its first cell in the result. The arguments of its addressing follow.
 */
export const headWords = 5;

/** What the code of a kernel depends on, apart from the length of its table. */
export interface Variant {
  readonly key: string;
  /** The size of a cell that is moved as it is, or the dtypes of an element that is converted. */
  readonly cell: number | readonly [from: DType, to: DType];
  /** That of any of its pieces, with the strides of the source and then those of the result. */
  readonly addressing: Addressing;
}

/** It takes the result, the count of pieces, and the table. */
export function joinKernel({ cell, addressing }: Variant, tableLength: number): TracedKernel {
  const [from, to] = typeof cell === 'number' ? (['uint8', 'uint8'] as const) : cell;
  const rowWords = headWords + addressing.params.length;
  return libraryKernel(
    'join',
    [`${partType(to) as 'uint8'}*`, 'uint32', tableParam(tableLength)],
    (target, pieceCount, table) => {
      const [low, high] = [variable('uint32', 0), variable('uint32', pieceCount)];
      loopWhile(
        () => high.sub(low).gt(1),
        () => {
          const middle = low.add(high).shr(1);
          const isLater = blockIdx.x.lt(table.offset(middle.mul(rowWords)).at(2));
          high.set(select(isLater, middle, high));
          low.set(select(isLater, low, middle));
        },
      );
      const row = table.offset(low.mul(rowWords));
      const [address] = fromWords('uint64', [row.at(0), row.at(1)], 1);
      const source = pointerAt(partType(from) as 'uint8', address as AnyValue);
      const [firstBlock, count, start] = [row.at(2), row.at(3), row.at(4).to('int32')];
      const layout = addressing.params.map((type, at) => row.at(headWords + at).to(type as 'int32'));

      const first: AnyValue = blockIdx.x.sub(firstBlock).mulAdd(blockCells, threadIdx.x);
      when(first.lt(count), () => {
        const stores = Array.from({ length: depth }, (_, step) => {
          const position = first.add(step * blockThreads);
          const [read, written] = addressing.offsets(layout, position.min(count.sub(1))) as [AnyValue, AnyValue];
          const store = copier(cell, source, read, target, written.add(start));
          return () => when(position.lt(count), store);
        });
        for (const store of stores) store();
      });
    },
    { block: blockThreads },
  );
}

/** In a kernel: loads a cell, and returns what stores it. */
function copier(
  cell: Variant['cell'],
  source: ConstPointer<'uint8'>,
  read: AnyValue,
  target: Pointer<'uint8'>,
  written: AnyValue,
): () => void {
  if (typeof cell === 'number') {
    const parts = loadCell(source, cell, read);
    return () => storeCell(target, cell, written, parts);
  }
  const [from, to] = cell;
  const element = loadElement(source, from, read);
  return () => storeElements(target, to, written, [convertElement(element, to)]);
}
