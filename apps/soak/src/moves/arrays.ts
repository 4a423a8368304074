// Moves on arrays, whose operations order themselves on any streams.

import * as cu from '@cu/array';
import { after, type Pattern, paint, randomPattern, randomStep, valueAt, verify } from '../common/pattern.ts';
import type { Move } from '../player/player.ts';
import { isReadable, isWritable } from '../player/stock.ts';

/** The moves. */
export const arrayMoves = {
  'make array': {
    weight: 3,
    play(player) {
      const { stock, dice } = player;
      const [pattern, context] = [randomPattern(dice), stock.pick('context').thing];
      stock.add('array', cu.array(paint(new Uint32Array(player.length()), pattern), 'uint32', { context }), pattern);
    },
  },

  compute: {
    weight: 5,
    play({ stock, dice }) {
      const [{ thing, contents, context }, step] = [stock.pick('array', isReadable), randomStep(dice)];
      const compute = (): cu.NDArray<'uint32'> => thing.mul(step.factor).add(step.term) as cu.NDArray<'uint32'>;
      // Outside a scope, the product is left to the collector.
      const result = (stock.streamIn(context) ?? context).run(dice.oneIn(2) ? compute : () => cu.scope(compute));
      stock.add('array', result, after(contents.pattern as Pattern, step));
    },
  },

  'add in place': {
    weight: 3,
    play({ stock, dice }) {
      const { thing, contents, context } = stock.pick('array', (item) => isReadable(item) && isWritable(item));
      const term = dice.word();
      const pattern = after(contents.pattern as Pattern, { factor: 1, term });
      contents.pattern = undefined;
      thing.add(term, { out: thing, stream: stock.streamIn(context) });
      contents.pattern = pattern;
    },
  },

  'check array': {
    weight: 5,
    play(player) {
      const { thing, contents, context } = player.stock.pick('array', isReadable);
      const [pattern, stream] = [contents.pattern as Pattern, player.stock.streamIn(context)];
      const read = async (): Promise<void> => verify(await thing.data({ stream }), pattern, thing.size);
      player.meanwhile(context.run(read));
    },
  },

  reduce: {
    weight: 1,
    async play({ stock }) {
      const { thing, contents, context } = stock.pick('array', isReadable);
      using total = thing.sum({ stream: stock.streamIn(context) });
      let expected = 0;
      for (let i = 0; i < thing.size; i++) expected += valueAt(contents.pattern as Pattern, i);
      const found = Number(await total.item());
      if (found !== expected) throw new Error(`The sum of ${thing.size} values is ${found}, not ${expected}.`);
    },
  },
} satisfies Record<string, Move>;
