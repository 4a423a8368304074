// Copies between 16-bit floats on a device and a `Float32Array`. They are converted on the host, a part at a time.

import {
  cudaError,
  type DType,
  decodeHalves,
  dtypeOf,
  encodeHalves,
  type Half,
  invalid,
  isHalf,
  nextTurn,
} from '@cu/base';
import type { Span } from '../memory/span.ts';
import type { StreamState } from '../stream/stream-state.ts';
import { checkHostHas } from './host-transfer.ts';
import { Upload } from './upload.ts';

/** How many elements are decoded in one turn of the event loop. */
const sliceLength = 1 << 21;

/** Whether `host` has, or is to get, the values of halves and not their bits. */
export function holdsValuesOf(dtype: DType, host: unknown): host is Float32Array {
  return isHalf(dtype) && dtypeOf(host) === 'float32';
}

/** Throws unless `as` is an option of a read that elements of `dtype` can be given. */
export function checkReadAs(call: string, dtype: DType, as: unknown, into: unknown): void {
  if (as === undefined) return;
  if (as !== 'float32') throw invalid(call, `'float32' for "as"`, as);
  if (into !== undefined) throw invalid(call, 'either "as" or "into", whose own type says how it is filled', into);
  if (isHalf(dtype) || dtype === 'float32') return;
  throw cudaError('CU_WRONG_DTYPE', `${call} reads 16-bit floats as float32, and these elements are ${dtype}.`);
}

/** An upload that rounds each part of its floats just before it copies that. */
export class HalfUpload extends Upload {
  readonly #dtype: Half;
  readonly #floats: Float32Array;
  #encodedLength = 0;

  constructor(span: Span, dtype: Half, floats: Float32Array, stream: StreamState) {
    super(span, new Uint16Array(floats.length), stream);
    this.#dtype = dtype;
    this.#floats = floats;
  }

  protected override wholeHost(): ArrayBufferView {
    return this.hostBytes(0, this.byteLength);
  }

  protected override hostBytes(offset: number, byteLength: number): Uint8Array {
    const [start, end] = [this.#encodedLength, (offset + byteLength) / 2];
    if (end > start) {
      checkHostHas(this.#floats, 4 * end);
      encodeHalves(this.#dtype, this.#floats.subarray(start, end), (this.host as Uint16Array).subarray(start, end));
      this.#encodedLength = end;
    }
    return super.hostBytes(offset, byteLength);
  }
}

/** As `decodeHalves`, and lets the event loop go on. */
export async function decodeInTurns(dtype: Half, halves: Uint16Array, floats: Float32Array): Promise<void> {
  for (let start = 0; start < halves.length; start += sliceLength) {
    if (start > 0) await nextTurn();
    checkHostHas(floats, 4 * halves.length);
    decodeHalves(dtype, halves.subarray(start, start + sliceLength), floats.subarray(start));
  }
}
