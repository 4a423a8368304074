import { Access, fill, type Span, type StreamState } from '@cu/context/internal';

const zeroByte = new Uint8Array(1);

/** Has the driver repeat the bytes of `element` over an array's span, which compiles nothing. */
export function memset(stream: StreamState, span: Span, element: Uint8Array = zeroByte): void {
  fill(span, element, stream, orderAsKernel);
}

/** As any kernel that writes an array is ordered. A buffer's fill also records an event, which takes as long as the fill. */
function orderAsKernel(span: Span, stream: StreamState, enqueue: () => void): void {
  span.allocation.beforeKernel(stream, Access.Write, span.start, span.end);
  enqueue();
  span.noteCopy(stream);
}
