import type { Dice } from '../common/dice.ts';
import type { Move } from '../player/player.ts';
import { arrayMoves } from './arrays.ts';
import { bufferMoves } from './buffers.ts';
import { contextMoves } from './contexts.ts';
import { graphMoves } from './graphs.ts';
import { ownershipMoves } from './ownership.ts';

/** Every move, by name. */
export const moves = { ...contextMoves, ...bufferMoves, ...graphMoves, ...arrayMoves, ...ownershipMoves };

const entries: [string, Move][] = Object.entries(moves);
const totalWeight = entries.reduce((sum, [, { weight }]) => sum + weight, 0);

/** A move and its name, by the weights. */
export function randomMove(dice: Dice): [name: string, move: Move] {
  let left = (dice.word() / 2 ** 32) * totalWeight;
  for (const entry of entries) {
    left -= entry[1].weight;
    if (left < 0) return entry;
  }
  return dice.pick(entries);
}
