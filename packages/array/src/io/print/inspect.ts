// What `console.log` shows of an array.

import { type InspectOptions, inspect } from 'node:util';
import { chooseStream } from '../../core/choose-stream.ts';
import { decoderOf } from '../../core/host-items.ts';
import { type Layout, sizeOf } from '../../core/layout.ts';
import { type NDArray, viewOf } from '../../core/ndarray.ts';
import { wordsOf } from './items.ts';
import { bracketed, edgeItems, enclosed, type ShownAxis, tupleOf } from './lines.ts';

/** An array of more elements than this is shown by its edges. */
const threshold = 1000;
/** Many short axes have no middle to leave out, and NumPy would print gigabytes of them. */
const maxShown = 50_000;
/** The types that NumPy leaves unsaid, since the items show them. */
const impliedTypes: readonly string[] = ['bool', 'int64', 'float64', 'complex128'];

/** The hook through which Node prints an array. */
export const printing = {
  [inspect.custom](this: NDArray, depth: number | null, options: InspectOptions): string {
    // An error's message shows values at a depth of 0, and must not wait for the device.
    if (options.depth === 0 || (depth ?? 0) < 0) return withoutValues(this);
    try {
      if (this.disposed) return withoutValues(this, 'disposed');
      if (chooseStream('console.log', [this]).isCapturing) return withoutValues(this, 'in a capture');
      return withValues(this);
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      return withoutValues(this, `${code ?? 'unreadable'}: ${message.split('\n')[0]}`);
    }
  },
};

function withValues(x: NDArray): string {
  const { dtype, shape, size, ndim } = x;
  if (size === 0) return enclosed('[]', [...(ndim > 1 ? [shapeNote(x)] : []), `dtype=${dtype}`]);

  const axes = shape.map((length): ShownAxis => {
    const isCut = size > threshold && length > 2 * edgeItems;
    return { length: isCut ? 2 * edgeItems : length, isCut };
  });
  const count = sizeOf(axes.map(({ length }) => length));
  if (count > maxShown) return withoutValues(x);
  using shown = viewOf(x, edgesOf(x, axes));
  const itemAt = decoderOf('console.log', shown.dataSync(), dtype);
  const items = Array.from({ length: count }, (_, index) => itemAt(index));
  const notes = [
    ...(size > threshold ? [shapeNote(x)] : []),
    ...(impliedTypes.includes(dtype) ? [] : [`dtype=${dtype}`]),
  ];
  return enclosed(bracketed(wordsOf(items, dtype, ndim), axes), notes);
}

/** The shown elements as one view, so one download: a cut axis becomes two, which end and which item there. */
function edgesOf(x: NDArray, axes: readonly ShownAxis[]): Layout {
  const parts = x.shape.flatMap((length, axis) => {
    const stride = x.strides[axis] as number;
    if (!axes[axis]?.isCut) return length === 1 ? [] : [{ length, stride }];
    return [
      { length: 2, stride: (length - edgeItems) * stride },
      { length: edgeItems, stride },
    ];
  });
  return { shape: parts.map(({ length }) => length), strides: parts.map(({ stride }) => stride), offset: x.offset };
}

function withoutValues(x: NDArray, reason?: string): string {
  // The class's prototype can be printed too.
  if (!x.shape) return 'NDArray {}';
  return `array(${reason ? `<${reason}>` : '...'}, ${shapeNote(x)}, dtype=${x.dtype})`;
}

function shapeNote({ shape }: NDArray): string {
  return `shape=${tupleOf(shape)}`;
}
