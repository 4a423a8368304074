// The main diagonal: each row is searched for its own column.

import type { NDArray } from '@cu/array';
import {
  constantElement,
  elementVariable,
  launchGridStride,
  loadElement,
  paramGroup,
  partType,
  produce,
  setElement,
  storeElements,
  threadForEach,
} from '@cu/array/internal';
import type { StreamState } from '@cu/context/internal';
import { when } from '@cu/kernel';
import type { Entries } from './launch.ts';
import { search } from './search.ts';

/** The first `length` elements of the diagonal. */
export function diagonalOf(stream: StreamState, { data, indices, indptr }: Required<Entries>, length: number): NDArray {
  const { dtype } = data;
  return produce(stream, [length], dtype, (result) => {
    if (length === 0) return;
    const types = [`${partType(dtype)}*`, `const ${partType(dtype)}*`, 'const uint32*', 'const uint32*'] as const;
    launchGridStride(stream, {
      name: 'sparse_diagonal',
      count: length,
      indexType: 'uint32',
      groups: { arrays: paramGroup(types, [result, data, indices, indptr], dtype) },
      blocks: threadForEach(length),
      trace({ arrays: [results, values, columns, starts] }, each) {
        each((row) => () => {
          const end = starts.at(row.add(1));
          const place = search(starts.at(row), end, (tried) => columns.at(tried).lt(row));
          const element = elementVariable(constantElement(dtype, 0));
          when(place.lt(end), () =>
            when(columns.at(place).eq(row), () => setElement(element, loadElement(values, dtype, place))),
          );
          storeElements(results, dtype, row, [element]);
        });
      },
    });
  });
}
