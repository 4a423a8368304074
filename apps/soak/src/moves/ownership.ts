// Moves that pass on, or let go of, a thing of any kind.

import { CudaError } from '@cu/driver';
import { collectGarbage } from '../common/garbage.ts';
import { type Parcel, portableKinds, unpack } from '../common/protocol.ts';
import type { Move, Player } from '../player/player.ts';
import { type Item, type Kind, nothingSuitable } from '../player/stock.ts';

/** A Worker lets go of things of a kind only while it has more than this, so that the other moves find what they need. */
const reserves: Record<Kind, number> = {
  context: 1,
  module: 1,
  stream: 2,
  event: 1,
  buffer: 5,
  pinned: 1,
  array: 2,
  graph: 1,
};

function pickSpare({ stock, dice }: Player, isEligible: (item: Item) => boolean = () => true): Item {
  const items = [...stock.items].filter(
    (item) => isEligible(item) && stock.all(item.kind).length > reserves[item.kind],
  );
  if (items.length === 0) throw nothingSuitable;
  const chosen = dice.pick(items);
  return stock.pick(chosen.kind, (item) => item === chosen);
}

function send(player: Player, { kind, thing, contents }: Item, isTransfer: boolean): void {
  const { pattern } = contents;
  const isFrozen = contents.isFrozen || !isTransfer;
  const token = isTransfer ? thing.transfer() : thing.share();
  // A graph here may still have memory that its new holder is free to write.
  contents.isFrozen = true;
  if (!isFrozen) contents.pattern = undefined;
  player.tell({ parcel: { kind: kind as Parcel['kind'], token, isTransfer, pattern, isFrozen } });
}

/** Takes a parcel into stock. */
export function adopt({ stock, tally, orders }: Player, parcel: Parcel): void {
  try {
    stock.add(parcel.kind, unpack(parcel), parcel.pattern, parcel.isFrozen);
  } catch (error) {
    const mayBeGone = !parcel.isTransfer || orders.hazards.destructions;
    if (!(mayBeGone && error instanceof CudaError && error.code === 'CU_DISPOSED')) throw error;
    tally.add('token gone');
  }
}

/** The moves. */
export const ownershipMoves = {
  share: {
    weight: 5,
    play: (player) => send(player, player.stock.pick(player.dice.pick(portableKinds)), false),
  },

  transfer: {
    weight: 5,
    play(player) {
      const item = pickSpare(player, ({ kind }) => kind !== 'graph');
      send(player, item, true);
      player.stock.items.delete(item);
    },
  },

  dispose: { weight: 20, play: (player) => player.stock.discard(pickSpare(player)) },

  drop: { weight: 6, play: (player) => player.stock.items.delete(pickSpare(player)) },

  collect: { weight: 0.3, play: collectGarbage },
} satisfies Record<string, Move>;
