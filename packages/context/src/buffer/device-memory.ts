import type { BufferDType as DType, HostArray } from '@cu/base';
import { checkOptions, checkSignal, decodeHalves, type Half, isHalf } from '@cu/base';
import { newHostArray } from '@cu/driver/internal';
import { Owned } from '../context/resource.ts';
import type { Allocation } from '../memory/allocation.ts';
import { pinnedSpanOf } from '../memory/pinned.ts';
import type { Span } from '../memory/span.ts';
import { shareOf } from '../ownership/holder.ts';
import { current, type StreamOptions } from '../stream/current.ts';
import type { WaitOptions } from '../stream/poller.ts';
import type { StreamState } from '../stream/stream-state.ts';
import { Download } from '../transfer/download.ts';
import { checkReadAs, decodeInTurns, HalfUpload, holdsValuesOf } from '../transfer/halves.ts';
import { type Host, matchingHostArray } from '../transfer/host-array.ts';
import { Upload } from '../transfer/upload.ts';

/** How to read a buffer. */
export interface ReadOptions<D extends DType> extends StreamOptions {
  /** Memory of the buffer's type and length to read into, instead of a new array. */
  readonly into?: Host<D>;
}

/** How to read the values of 16-bit floats, and not their bits. */
export type ReadAsFloats<D extends string> = StreamOptions &
  ({ readonly as: 'float32' } | { readonly into: D extends Half ? Float32Array : never });

/** What memory of `D` can be written from. */
type Source<D extends DType> = Host<D> | (D extends Half ? Float32Array : never);
type Options = StreamOptions & WaitOptions & { readonly as?: unknown; readonly into?: unknown };

/** Elements on a device, flat or with a shape, and their copies to and from the host. */
export abstract class DeviceMemory<D extends DType> extends Owned<Allocation> {
  abstract readonly length: number;
  abstract readonly dtype: D;
  abstract readonly byteLength: number;

  /**
   * Uploads host memory of the same type and length; for 16-bit floats, their bits, or a `Float32Array` to round. Leave that
   * memory alone until the promise resolves; if a signal ends the wait, the copy goes on, so then until its stream is done.
   */
  async write(host: Source<D>, options?: StreamOptions & WaitOptions): Promise<void> {
    const call = this.callName('write');
    const stream = this.chooseStream(call, options, ['stream', 'signal']);
    checkSignal(call, options?.signal);
    await uploadTo(call, this, this.span(), host, stream).run(options?.signal);
  }

  /** As `write`, but blocks until the device has the data. */
  writeSync(host: Source<D>, options?: StreamOptions): void {
    const call = this.callName('writeSync');
    const stream = this.chooseStream(call, options, ['stream']);
    stream.checkNotCapturing(call, 'it waits for the copy', 'Use write(), without awaiting it.');
    uploadTo(call, this, this.span(), host, stream).runSync();
  }

  /** Downloads the elements, as they are after the work that the memory has been given so far. */
  data(
    options?: StreamOptions & WaitOptions & { into?: undefined; as?: undefined },
  ): Promise<HostArray<D, ArrayBuffer>>;
  data(options: ReadAsFloats<D> & WaitOptions): Promise<Float32Array>;
  data(options?: ReadOptions<D> & WaitOptions): Promise<HostArray<D>>;
  async data(options?: Options): Promise<HostArray> {
    const call = this.callName('data');
    const stream = this.chooseStream(call, options, ['as', 'into', 'stream', 'signal']);
    checkSignal(call, options?.signal);
    const floats = floatsFor(call, this, options);
    const into = floats ? undefined : options?.into;
    const array = destination(call, this, into);
    if (stream.isCapturing && !pinnedSpanOf(array, stream.context)) {
      const remedy = 'Call it after graph.launch(), or record a copy with data({ into: pinnedBuffer }).';
      const reason = floats
        ? 'halves are converted on the host'
        : 'a graph can write only to host memory that is pinned';
      stream.checkNotCapturing(call, reason, remedy);
    }
    await new Download(this.span(), array, stream).run(options?.signal, { isHostPrivate: into === undefined });
    if (floats) await decodeInTurns(this.dtype as Half, array as Uint16Array, floats);
    return floats ?? array;
  }

  /** As `data`, but blocks. */
  dataSync(options?: StreamOptions & { into?: undefined; as?: undefined }): HostArray<D, ArrayBuffer>;
  dataSync(options: ReadAsFloats<D>): Float32Array;
  dataSync(options?: ReadOptions<D>): HostArray<D>;
  dataSync(options?: Options): HostArray {
    const call = this.callName('dataSync');
    const stream = this.chooseStream(call, options, ['as', 'into', 'stream']);
    stream.checkCanWait(call);
    const floats = floatsFor(call, this, options);
    const array = destination(call, this, floats ? undefined : options?.into);
    new Download(this.span(), array, stream).runSync();
    if (floats) decodeHalves(this.dtype as Half, array as Uint16Array, floats);
    return floats ?? array;
  }

  /** @internal What errors call one of its methods. */
  protected abstract callName(method: string): string;

  /** @internal Where its elements are. It throws if they cannot be used. */
  protected abstract span(): Span;

  /** @internal Checks the options of a call, and chooses the stream for its work. */
  protected chooseStream(call: string, options: StreamOptions | undefined, keys: readonly string[]): StreamState {
    checkOptions(call, options, keys);
    return current.streamFor(call, shareOf(this), options?.stream);
  }
}

/** Gives new memory its contents by `write`, or disposes of it. */
export function initialised<M extends Owned>(memory: M, write: () => void): M {
  try {
    write();
    return memory;
  } catch (error) {
    memory.dispose();
    throw error;
  }
}

function destination<D extends DType>(call: string, memory: DeviceMemory<D>, into: unknown): HostArray<D> {
  return into === undefined ? newHostArray(call, memory) : matchingHostArray(call, into, memory);
}

/** Where a read is to put the values of 16-bit floats, if it wants those. */
function floatsFor(call: string, { dtype, length }: DeviceMemory<DType>, options?: Options): Float32Array | undefined {
  checkReadAs(call, dtype, options?.as, options?.into);
  if (!isHalf(dtype)) return undefined;
  const floats = { dtype: 'float32', length, byteLength: 4 * length } as const;
  if (holdsValuesOf(dtype, options?.into)) return matchingHostArray(call, options?.into, floats);
  return options?.as ? newHostArray(call, floats) : undefined;
}

function uploadTo(call: string, memory: DeviceMemory<DType>, span: Span, host: unknown, stream: StreamState): Upload {
  const { dtype, length } = memory;
  if (!holdsValuesOf(dtype, host)) return new Upload(span, matchingHostArray(call, host, memory), stream);
  const floats = matchingHostArray(call, host, { dtype: 'float32', length });
  if (pinnedSpanOf(floats, stream.context)) {
    const remedy = 'Keep their bits in the pinned memory, or write from an ordinary Float32Array.';
    stream.checkNotCapturing(call, 'halves are converted on the host, so the graph would not see later values', remedy);
  }
  return new HalfUpload(span, dtype as Half, floats, stream);
}
