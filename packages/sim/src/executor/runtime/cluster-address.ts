// An address in another block's shared memory has that block's rank, plus one, in its top byte.

import type { Block } from './block.ts';

const RANK_SHIFT = 24;
const NO_RANK = 127;

/** The address within its own block's shared memory. */
export function offsetInBlock(address: number): number {
  return address & ((1 << RANK_SHIFT) - 1);
}

/** The block whose shared memory an address of `block` is in. */
export function hostOf(block: Block, address: number): Block {
  return block.peers[(address >>> RANK_SHIFT) - 1] ?? block;
}

/** `mapa`: how `block` addresses the same place in the block of this rank. */
export function addressInPeer(block: Block, address: number, rank: number): number {
  const tag = rank === block.rank ? 0 : Math.min((rank >>> 0) + 1, NO_RANK);
  return (tag << RANK_SHIFT) | offsetInBlock(address);
}
