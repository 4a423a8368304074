// Moves on contexts, modules, libraries, streams and events.

import { Context, CudaEvent, Device, Stream } from '@cu/context';
import { backend } from '@cu/driver';
import { cublasLibrary, cufftLibrary } from '@cu/linalg/internal';
import { Module } from '@cu/module';
import type { Move, Player } from '../player/player.ts';
import { nothingSuitable } from '../player/stock.ts';

/** Relative to the bundle, in dist/. */
const ptx = new URL('../kernels/affine.ptx', import.meta.url);

/** A Worker that is terminated inside this would leave a context that no thread could destroy. */
function takeContext(player: Player, take: (device: Device) => Context): Promise<void> {
  return player.seat.shielded(() => {
    const context = take(player.dice.pick(Device.all()));
    player.stock.add('context', context);
    player.stock.involved.push(context);
    player.tell({ context: Context.adopt(context.share()).transfer() });
  });
}

/** The moves. */
export const contextMoves = {
  'hold primary context': {
    weight: 0.5,
    play: (player) => takeContext(player, (device) => device.primaryContext()),
  },

  'create context': {
    weight: 0.5,
    play(player) {
      if (Atomics.sub(player.orders.contextsLeft, 0, 1) <= 0) throw nothingSuitable;
      return takeContext(player, (device) => device.createContext());
    },
  },

  'destroy context': {
    weight: 0.3,
    play({ stock, seat, orders }) {
      if (!orders.hazards.destructions) throw nothingSuitable;
      const { thing } = stock.pick('context');
      return seat.shielded(() => thing.destroy());
    },
  },

  'wait for context': {
    weight: 1,
    play({ stock, dice }) {
      return stock.pick('context').thing[dice.pick(['done', 'synchronize', 'trim', 'memory'] as const)]();
    },
  },

  'make module': {
    weight: 0.5,
    play: ({ stock }) => stock.add('module', Module.fromFile(ptx)),
  },

  'load module': {
    weight: 0.5,
    play(player) {
      const [module, context] = [player.stock.pick('module').thing, player.stock.pick('context').thing];
      player.meanwhile(module.load(context));
    },
  },

  'load library': {
    weight: 1,
    play: ({ dice }) => backend().library(dice.pick([cublasLibrary, cufftLibrary, 'nccl'])),
  },

  'make stream': {
    weight: 3,
    play({ stock, dice }) {
      stock.add('stream', new Stream({ context: stock.pick('context').thing, nonBlocking: !dice.oneIn(3) }));
    },
  },

  'wait for stream': {
    weight: 1,
    play: ({ stock, dice }) => stock.pick('stream').thing[dice.pick(['done', 'synchronize', 'isDone'] as const)](),
  },

  'make event': {
    weight: 1,
    play: ({ stock }) => stock.add('event', new CudaEvent({ context: stock.pick('context').thing })),
  },

  'record event': {
    weight: 2,
    play({ stock }) {
      const { thing, context } = stock.pick('event');
      thing.record(stock.streamIn(context));
    },
  },

  'wait for event': {
    weight: 2,
    play(player) {
      const { stock, dice } = player;
      const event = stock.pick('event').thing;
      if (dice.oneIn(2)) stock.pick('stream').thing.waitFor(event);
      else if (dice.oneIn(3)) event.synchronize();
      else player.meanwhile(event.done());
    },
  },
} satisfies Record<string, Move>;
