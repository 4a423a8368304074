import type { BufferDType as DType, HostArray } from '@cu/base';
import { checkOptions, checkSignal } from '@cu/base';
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
import { type Host, matchingHostArray } from '../transfer/host-array.ts';
import { Upload } from '../transfer/upload.ts';

/** How to read a buffer. */
export interface ReadOptions<D extends DType> extends StreamOptions {
  /** Memory of the buffer's type and length to read into, instead of a new array. */
  readonly into?: Host<D>;
}

/** Elements on a device, in an entry or with a shape, and their copies to and from the host. */
export abstract class DeviceMemory<D extends DType> extends Owned<Allocation> {
  abstract readonly length: number;
  abstract readonly dtype: D;
  abstract readonly byteLength: number;

  /**
   * Uploads host memory of the same type and length. Leave that memory alone until the promise resolves; if a signal
   * ends the wait, the copy goes on, so then until its stream is done.
   */
  async write(host: Host<D>, options?: StreamOptions & WaitOptions): Promise<void> {
    const call = this.callName('write');
    const stream = this.chooseStream(call, options, ['stream', 'signal']);
    checkSignal(call, options?.signal);
    await new Upload(this.span(), matchingHostArray(call, host, this), stream).run(options?.signal);
  }

  /** As `write`, but blocks until the device has the data. */
  writeSync(host: Host<D>, options?: StreamOptions): void {
    const call = this.callName('writeSync');
    const stream = this.chooseStream(call, options, ['stream']);
    stream.checkNotCapturing(call, 'it waits for the copy', 'Use write(), without awaiting it.');
    new Upload(this.span(), matchingHostArray(call, host, this), stream).runSync();
  }

  /** Downloads the elements, as they are after the work that the memory has been given so far. */
  data(options?: StreamOptions & WaitOptions & { into?: undefined }): Promise<HostArray<D, ArrayBuffer>>;
  data(options?: ReadOptions<D> & WaitOptions): Promise<HostArray<D>>;
  async data(options?: ReadOptions<D> & WaitOptions): Promise<HostArray<D>> {
    const call = this.callName('data');
    const stream = this.chooseStream(call, options, ['into', 'stream', 'signal']);
    checkSignal(call, options?.signal);
    const array = destination(call, this, options?.into);
    if (stream.isCapturing && !pinnedSpanOf(array, stream.context)) {
      const remedy = 'Call it after graph.launch(), or record a copy with data({ into: pinnedBuffer }).';
      stream.checkNotCapturing(call, 'a graph can write only to host memory that is pinned', remedy);
    }
    await new Download(this.span(), array, stream).run(options?.signal, {
      isHostPrivate: options?.into === undefined,
    });
    return array;
  }

  /** As `data`, but blocks. */
  dataSync(options?: StreamOptions & { into?: undefined }): HostArray<D, ArrayBuffer>;
  dataSync(options?: ReadOptions<D>): HostArray<D>;
  dataSync(options?: ReadOptions<D>): HostArray<D> {
    const call = this.callName('dataSync');
    const stream = this.chooseStream(call, options, ['into', 'stream']);
    stream.checkCanWait(call);
    const array = destination(call, this, options?.into);
    new Download(this.span(), array, stream).runSync();
    return array;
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

function destination<D extends DType>(call: string, memory: DeviceMemory<D>, into: Host<D> | undefined): HostArray<D> {
  return into === undefined ? newHostArray(call, memory) : matchingHostArray(call, into, memory);
}
