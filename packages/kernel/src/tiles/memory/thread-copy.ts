// Threads copy a tile from global to shared memory, 16 bytes at a time, with zeros for what is outside the array.

import { range, when } from '../../language/control.ts';
import { copyAsync } from '../../language/copies.ts';
import { select } from '../../language/variable.ts';
import { chunkBytes } from '../plan/layout.ts';
import type { Count } from '../plan/program.ts';
import { type Corner, cornerInMemoryOrder, loadIf, stepped } from './global-array.ts';
import type { SharedTile } from './shared-tile.ts';

/** The threads that share a copy. */
export interface Copiers {
  readonly index: Count;
  readonly count: number;
}

/** How many chunks of an unaligned array a thread loads before it stores one. */
const chunksInFlight = 2;

/** If the array `isAligned`, the copies are asynchronous, and the caller waits for them. */
export function copyByThreads(tile: SharedTile, from: Corner, isAligned: boolean, copiers: Copiers): void {
  const target = tile.inMemoryOrder();
  const source = cornerInMemoryOrder(from, tile.isRowMajor);
  const chunksInSpan = target.spanBytes / chunkBytes;
  const line = copiers.index.div(chunksInSpan);
  const position = copiers.index.rem(chunksInSpan).mul(chunkBytes / target.elementBytes);
  (isAligned ? copyChunks : copyElements)(target, source, line, position, copiers.count / chunksInSpan);
}

function copyChunks(target: SharedTile, source: Corner, line: Count, position: Count, lineStep: number): void {
  const { outer, inner, spanLength, elementBytes } = target;
  const [lineCount, length] = source.counts;
  const first = stepped(source.first, line, source.strides[0]).offset(position);
  const left = length.to('int32').sub(position.to('int32'));
  const stride = source.strides[0].mul(lineStep);
  const copyAll = (isWhole: boolean) => (): void => {
    const to = target.around(line, position);
    let from = first;
    for (let down = 0; down < outer; down += lineStep, from = from.offset(stride)) {
      const valid = isWhole ? undefined : select(line.add(down).lt(lineCount), left, 0);
      const places = Array.from({ length: inner / spanLength }, (_, panel) => to(down, panel * spanLength));
      const copyLine = (): void => {
        for (const [panel, place] of places.entries()) {
          const across = panel * spanLength;
          copyAsync(place, from.offset(across), chunkBytes / elementBytes, valid && { valid: valid.sub(across) });
        }
      };
      if (down + lineStep <= outer) copyLine();
      else when(line.lt(outer - down), copyLine);
    }
  };
  // A copy that may be cut short takes a dozen instructions more, which the tensor cores' warps would have to wait for.
  when(lineCount.ge(outer).and(length.ge(inner)), copyAll(true), copyAll(false));
}

function copyElements(target: SharedTile, source: Corner, firstLine: Count, start: Count, lineStep: number): void {
  const { outer, inner, spanLength, elementBytes } = target;
  const { counts, strides } = source;
  const together = outer % (chunksInFlight * lineStep) === 0 ? chunksInFlight : 1;
  range(start, inner, spanLength, (position) => {
    range(firstLine, outer, together * lineStep, (line) => {
      const first = stepped(stepped(source.first, line, strides[0]), position, strides[1]);
      const chunks = Array.from({ length: together }, (_, index) => {
        const length = select(line.add(index * lineStep).lt(counts[0]), counts[1], 0);
        const from = stepped(first, index * lineStep, strides[0]);
        return Array.from({ length: chunkBytes / elementBytes }, (_, across) =>
          loadIf(position.add(across).lt(length), stepped(from, across, strides[1])),
        ).flat();
      });
      const to = target.around(line, position);
      for (const [index, chunk] of chunks.entries()) to(index * lineStep, 0).store(0, chunk);
    });
  });
}
