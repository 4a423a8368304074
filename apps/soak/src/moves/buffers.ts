// Moves on device and pinned memory.

import { type Context, CudaEvent, DeviceBuffer, PinnedBuffer, type Stream } from '@cu/context';
import { after, type Pattern, paint, randomPattern, randomStep, valueAt, verify } from '../common/pattern.ts';
import type { Move, Player } from '../player/player.ts';
import { type Contents, type Item, isReadable, isWritable } from '../player/stock.ts';

/** Enough for several chunks of staging, and for the threads that help with a blocking copy. */
const largeLength = 5 << 20;

/** A buffer that may be written with what is computed from `source`. */
export function targetFor({ stock }: Player, source: Item<'buffer'>): Item<'buffer'> {
  const { context, thing } = source;
  return stock.pick(
    'buffer',
    (item) => isWritable(item) && item.context.id === context.id && item.thing.length === thing.length,
  );
}

/**
 * Does what the manual leaves to the program, and no more: orders a launch on `stream` after other streams' launches
 * on the same memory, and after their copies from it.
 */
export async function orderLaunch(context: Context, stream: Stream | undefined, used: Contents[]): Promise<void> {
  const others = new Set(used.flatMap(({ streams }) => [...streams]).filter((other) => other !== stream));
  if (stream && [...others].every((other) => !other?.disposed)) {
    for (const other of others) {
      using event = new CudaEvent({ context, timing: false });
      stream.waitFor(event.record(other));
    }
  } else if (others.size > 0) {
    await context.done();
  }
  for (const { streams } of used) {
    streams.clear();
    streams.add(stream);
  }
}

/** Notes that `write` puts a pattern in a buffer. */
async function overwrite({ contents }: Item<'buffer'>, pattern: Pattern, write: () => unknown): Promise<void> {
  contents.pattern = undefined;
  await write();
  contents.pattern = pattern;
}

/** The moves. */
export const bufferMoves = {
  'make buffer': {
    weight: 10,
    play(player) {
      const { stock, dice } = player;
      const context = stock.pick('context').thing;
      const [pattern, stream] = [randomPattern(dice), stock.streamIn(context)];
      const values = paint(new Uint32Array(player.length()), pattern);
      stock.add('buffer', DeviceBuffer.from(values, stream ? { stream } : { context }), pattern);
    },
  },

  'make pinned': {
    weight: 2,
    play(player) {
      const { stock, dice } = player;
      const [length, pattern, context] = [player.length(), randomPattern(dice), stock.pick('context').thing];
      const pinned = dice.oneIn(2)
        ? PinnedBuffer.alloc(length, 'uint32', { context })
        : PinnedBuffer.register(new Uint32Array(new SharedArrayBuffer(4 * length)), { context });
      paint(pinned.array, pattern);
      stock.add('pinned', pinned, pattern, true);
    },
  },

  fill: {
    weight: 3,
    play({ stock, dice }) {
      const [target, offset] = [stock.pick('buffer', isWritable), dice.word()];
      const stream = stock.streamIn(target.context);
      return overwrite(target, { slope: 0, offset }, () => target.thing.fill(offset, { stream }));
    },
  },

  upload: {
    weight: 3,
    play({ stock, dice }) {
      const [target, pattern] = [stock.pick('buffer', isWritable), randomPattern(dice)];
      const { thing, context } = target;
      const [values, stream] = [paint(new Uint32Array(thing.length), pattern), stock.streamIn(context)];
      return overwrite(target, pattern, () => thing[dice.oneIn(2) ? 'write' : 'writeSync'](values, { stream }));
    },
  },

  'upload pinned': {
    weight: 3,
    play({ stock }) {
      const source = stock.pick('pinned');
      const target = stock.pick('buffer', (item) => isWritable(item) && item.thing.length === source.thing.length);
      const stream = stock.streamIn(target.context);
      return overwrite(target, source.contents.pattern as Pattern, () => target.thing.write(source.thing, { stream }));
    },
  },

  copy: {
    weight: 4,
    play({ stock }) {
      const { thing, contents, context } = stock.pick('buffer', isReadable);
      const copy = thing.copyTo(stock.pick('context').thing);
      stock.add('buffer', copy, contents.pattern);
      // The copy reads on a default stream, which may be another context's.
      contents.streams.add(undefined);
      return context.id === copy.context.id ? undefined : copy.context.done();
    },
  },

  launch: {
    weight: 12,
    async play(player) {
      const { stock, dice } = player;
      const source = stock.pick('buffer', isReadable);
      const [target, step] = [targetFor(player, source), randomStep(dice)];
      const [kernel, stream] = [stock.pick('module').thing.kernel('affine'), stock.streamIn(source.context)];
      const { length } = source.thing;
      await orderLaunch(source.context, stream, [source.contents, target.contents]);
      await overwrite(target, after(source.contents.pattern as Pattern, step), () =>
        kernel.launch({ threads: length, stream }, target.thing, source.thing, step.factor, step.term, length),
      );
    },
  },

  'launch on pinned': {
    weight: 2,
    play({ stock, dice }) {
      const [source, step, context] = [stock.pick('pinned'), randomStep(dice), stock.pick('context').thing];
      const [kernel, stream] = [stock.pick('module').thing.kernel('affine'), stock.streamIn(context)];
      const { length } = source.thing;
      const target = stock.add('buffer', DeviceBuffer.alloc(length, 'uint32', { context }));
      target.contents.streams.add(stream);
      return overwrite(target, after(source.contents.pattern as Pattern, step), () =>
        kernel.launch({ threads: length, stream }, target.thing, source.thing, step.factor, step.term, length),
      );
    },
  },

  'check buffer': {
    weight: 10,
    play(player) {
      const { stock, dice } = player;
      const { thing, contents, context } = stock.pick('buffer', isReadable);
      const [whole, first] = [contents.pattern as Pattern, dice.oneIn(4) ? dice.below(thing.length) : 0];
      const [part, stream] = [thing.subarray(first), stock.streamIn(context)];
      const check = (values: Uint32Array): void =>
        verify(values, { slope: whole.slope, offset: valueAt(whole, first) }, part.length);
      contents.streams.add(stream);
      if (dice.oneIn(3)) check(part.dataSync({ stream }));
      else player.meanwhile(part.data({ stream }).then(check));
    },
  },

  'check through pinned': {
    weight: 2,
    async play({ stock }) {
      const { thing, contents, context } = stock.pick('buffer', isReadable);
      const stream = stock.streamIn(context);
      using into = PinnedBuffer.alloc(thing.length, 'uint32', { context: stock.pick('context').thing });
      contents.streams.add(stream);
      await thing.data({ into, stream });
      verify(into.array, contents.pattern as Pattern, thing.length);
    },
  },

  'large round trip': {
    weight: 0.2,
    async play({ stock, dice }) {
      const [context, pattern] = [stock.pick('context').thing, randomPattern(dice)];
      using buffer = DeviceBuffer.alloc(largeLength, 'uint32', { context });
      await buffer[dice.oneIn(2) ? 'writeSync' : 'write'](paint(new Uint32Array(largeLength), pattern));
      verify(await buffer.data(), pattern, largeLength);
    },
  },
} satisfies Record<string, Move>;
