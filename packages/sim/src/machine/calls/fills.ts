import type { Call } from '../call.ts';
import { refuse } from '../refusal.ts';
import type { Steps } from '../steps.ts';
import { bytesPerNs, byteTask } from '../work/byte-task.ts';
import type { Handlers } from './handlers.ts';

type Element = Uint8ArrayConstructor | Uint16ArrayConstructor | Uint32ArrayConstructor;

/** The handler of a fill with these elements. Without a stream, it waits only if the memory is the host's. */
function fillWith(Element: Element) {
  const width = Element.BYTES_PER_ELEMENT;
  return function* (call: Call, address: number, value: number, count: number, handle?: number): Steps<void> {
    const stream = call.stream(handle ?? 0);
    if (count === 0) return;
    if (address % width !== 0) refuse('INVALID_VALUE', `The address must be a multiple of ${width}.`);
    const byteCount = count * width;
    const allocation = call.allocation(address, byteCount);
    const move = (start: number, end: number): void => {
      const { buffer, byteOffset, length } = allocation.bytesAt(address + start, end - start);
      new Element(buffer as ArrayBuffer, byteOffset, length / width).fill(value);
    };
    const work = { what: 'A fill', byteCount, bytesPerNs: bytesPerNs.device, touches: [allocation], move };
    const fill = call.enqueue(stream, byteTask(work, call.state.settings.checks));
    if (handle === undefined && allocation.origin.kind === 'host') yield* call.wait(fill);
  };
}

/** Fills. */
export const fillCalls = {
  cuMemsetD8: fillWith(Uint8Array),
  cuMemsetD16: fillWith(Uint16Array),
  cuMemsetD32: fillWith(Uint32Array),
  cuMemsetD8Async: fillWith(Uint8Array),
  cuMemsetD16Async: fillWith(Uint16Array),
  cuMemsetD32Async: fillWith(Uint32Array),
} satisfies Partial<Handlers>;
