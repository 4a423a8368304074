/** A size or a place in a grid or a block. */
export type Dim3 = readonly [x: number, y: number, z: number];

/** How many threads a block of this size has, or how many blocks a grid or a cluster. */
export function countOf(size: readonly number[]): number {
  return size.reduce((count, length) => count * length, 1);
}

/** The place that has this linear index, where `x` varies fastest. */
export function placeOf(index: number, [width, height]: Dim3): Dim3 {
  return [index % width, Math.floor(index / width) % height, Math.floor(index / (width * height))];
}
