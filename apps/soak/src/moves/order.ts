import { type Context, CudaEvent, type Stream } from '@cu/context';
import type { Contents } from '../player/stock.ts';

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
