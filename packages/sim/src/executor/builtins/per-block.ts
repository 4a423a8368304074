import type { Block } from '../runtime/block.ts';

/** State that few kernels need, so it is made on first use: anew for each block that a `Block` object serves. */
export function perBlock<T>(make: () => T): (block: Block) => T {
  const kept = new WeakMap<Block, { x: number; y: number; z: number; value: T }>();
  return (block) => {
    const { x, y, z } = block;
    const found = kept.get(block);
    if (found?.x === x && found.y === y && found.z === z) return found.value;
    const value = make();
    kept.set(block, { x, y, z, value });
    return value;
  };
}
