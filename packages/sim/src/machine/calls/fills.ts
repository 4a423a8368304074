import { refuse } from '../common/refusal.ts';
import type { Steps } from '../common/steps.ts';
import { captureOf } from '../graphs/capture.ts';
import { type Place, runsOf } from '../memory/box.ts';
import type { Call } from '../state/call.ts';
import { type ByteWork, bytesPerNs, byteTask, byteWork } from '../work/byte-task.ts';
import type { Handlers } from './handlers.ts';
import { requireKnown } from './memory.ts';

type Element = Uint8ArrayConstructor | Uint16ArrayConstructor | Uint32ArrayConstructor;

/** The handler of a 2D fill with these elements. Without a stream, it waits only if the memory is the host's. */
function fillRowsWith(Element: Element) {
  const size = Element.BYTES_PER_ELEMENT;
  return function* (
    call: Call,
    address: number,
    pitch: number,
    value: number,
    width: number,
    height: number,
    handle?: number,
  ): Steps<void> {
    const stream = call.streamForWork(handle ?? 0);
    const rowBytes = width * size;
    if (rowBytes * height === 0) return;
    if (address % size !== 0) refuse('INVALID_VALUE', `The address must be a multiple of ${size}.`);
    if (height > 1 && (pitch < rowBytes || pitch % size !== 0)) {
      refuse('INVALID_VALUE', `The pitch must be a multiple of ${size}, and at least a row's ${rowBytes} bytes.`);
    }
    const allocation = call.allocation(address, (height - 1) * pitch + rowBytes);
    requireKnown(allocation, stream.context, 'INVALID_VALUE');
    const move: ByteWork['move'] = (start, end, { to }) => {
      for (const { row, column, length } of runsOf(rowBytes, start, end)) {
        const { buffer, byteOffset } = (to as Place).allocation.bytesAt(address + row * pitch + column, length);
        new Element(buffer as ArrayBuffer, byteOffset, length / size).fill(value);
      }
    };
    const work: ByteWork = {
      kind: 'fill',
      box: { rowBytes, height, depth: 1 },
      to: { allocation, start: address, pitch, slicePitch: 0 },
      bytesPerNs: bytesPerNs.device,
      move,
    };
    if (captureOf(stream)) return call.submit(stream, byteWork(call, work));
    const fill = call.enqueue(stream, byteTask(call, work));
    if (handle === undefined && allocation.origin.kind === 'host') yield* call.wait(fill);
  };
}

/** The handler of a fill of one row. */
function fillWith(Element: Element) {
  const fillRows = fillRowsWith(Element);
  return (call: Call, address: number, value: number, count: number, handle?: number): Steps<void> =>
    fillRows(call, address, 0, value, count, 1, handle);
}

/** Fills. */
export const fillCalls = {
  cuMemsetD8: fillWith(Uint8Array),
  cuMemsetD16: fillWith(Uint16Array),
  cuMemsetD32: fillWith(Uint32Array),
  cuMemsetD8Async: fillWith(Uint8Array),
  cuMemsetD16Async: fillWith(Uint16Array),
  cuMemsetD32Async: fillWith(Uint32Array),
  cuMemsetD2D8: fillRowsWith(Uint8Array),
  cuMemsetD2D16: fillRowsWith(Uint16Array),
  cuMemsetD2D32: fillRowsWith(Uint32Array),
  cuMemsetD2D8Async: fillRowsWith(Uint8Array),
  cuMemsetD2D16Async: fillRowsWith(Uint16Array),
  cuMemsetD2D32Async: fillRowsWith(Uint32Array),
} satisfies Partial<Handlers>;
