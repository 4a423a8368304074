// Moves on graphs, which go on working when their buffers and modules have been disposed of.

import { DeviceBuffer, Graph } from '@cu/context';
import { after, type Pattern, randomStep } from '../common/pattern.ts';
import type { Move, Player } from '../player/player.ts';
import { type Item, isReadable, type Recipe } from '../player/stock.ts';
import { orderLaunch, targetFor } from './buffers.ts';

/** A function to capture: one to three launches, with temporaries between them. */
function workFrom(player: Player, source: Item<'buffer'>): () => Recipe {
  const { stock, dice } = player;
  const [target, kernel] = [targetFor(player, source), stock.pick('module').thing.kernel('affine')];
  const steps = Array.from({ length: 1 + dice.below(3) }, () => randomStep(dice));
  const { length } = source.thing;

  const launchFrom = (input: DeviceBuffer<'uint32'>, [step, ...rest] = steps): void => {
    if (!step) return;
    using temporary = rest.length > 0 ? DeviceBuffer.alloc(length, 'uint32') : undefined;
    kernel.launch({ threads: length }, temporary ?? target.thing, input, step.factor, step.term, length);
    if (temporary) launchFrom(temporary, rest);
  };
  return () => {
    launchFrom(source.thing);
    return { source: source.contents, target: target.contents, steps };
  };
}

function isLaunchable({ thing }: Item<'graph'>): boolean {
  return thing.result.source.pattern !== undefined && !thing.result.target.isFrozen;
}

/** The moves. */
export const graphMoves = {
  capture: {
    weight: 3,
    play(player) {
      const source = player.stock.pick('buffer', isReadable);
      player.stock.add('graph', Graph.capture(workFrom(player, source), { context: source.context }));
    },
  },

  'update graph': {
    weight: 1,
    play(player) {
      const { thing, context } = player.stock.pick('graph');
      const source = player.stock.pick('buffer', (item) => item.context.id === context.id);
      thing.update(workFrom(player, source));
    },
  },

  'launch graph': {
    weight: 6,
    async play({ stock }) {
      const { thing, context } = stock.pick('graph', isLaunchable);
      const [{ source, target, steps }, stream] = [thing.result, stock.streamIn(context)];
      await orderLaunch(context, stream, [source, target]);
      const pattern = steps.reduce(after, source.pattern as Pattern);
      target.pattern = undefined;
      thing.launch({ stream });
      target.pattern = pattern;
    },
  },
} satisfies Record<string, Move>;
