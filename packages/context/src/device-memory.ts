import type { BufferDType as DType, HostArray } from '@cu/base';
import { checkOptions, checkSignal } from '@cu/base';
import type { Allocation } from './allocation.ts';
import { Download } from './download.ts';
import { shareOf } from './holder.ts';
import { type Host, matchingHostArray, newHostArray } from './host-array.ts';
import { checkCanWait, checkNotCapturing, notCapturable } from './lane.ts';
import { Owned } from './owned.ts';
import { pinnedSpanOf } from './pinned.ts';
import { type StreamOptions, timelineFor } from './placement.ts';
import type { WaitOptions } from './poller.ts';
import type { Span } from './span.ts';
import type { Timeline } from './timeline.ts';
import { Upload } from './upload.ts';

/** How to read a buffer. */
export interface ReadOptions<D extends DType> extends StreamOptions {
  /** Memory of the buffer's type and length to read into, instead of a new array. */
  readonly into?: Host<D>;
}

/** Elements on a device, in a row or with a shape, and their copies to and from the host. */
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
    const timeline = this.timeline(call, options, ['stream', 'signal']);
    checkSignal(call, options?.signal);
    await new Upload(this.place(), matchingHostArray(call, host, this), timeline).run(options?.signal);
  }

  /** As `write`, but blocks until the device has the data. */
  writeSync(host: Host<D>, options?: StreamOptions): void {
    const call = this.callName('writeSync');
    const timeline = this.timeline(call, options, ['stream']);
    checkNotCapturing(call, timeline, 'it waits for the copy', 'Use write(), without awaiting it.');
    new Upload(this.place(), matchingHostArray(call, host, this), timeline).runSync();
  }

  /** Downloads the elements, as they are after the work that the memory has been given so far. */
  data(options?: StreamOptions & WaitOptions & { into?: undefined }): Promise<HostArray<D, ArrayBuffer>>;
  data(options?: ReadOptions<D> & WaitOptions): Promise<HostArray<D>>;
  async data(options?: ReadOptions<D> & WaitOptions): Promise<HostArray<D>> {
    const call = this.callName('data');
    const timeline = this.timeline(call, options, ['into', 'stream', 'signal']);
    checkSignal(call, options?.signal);
    const array = destination(call, this, options?.into);
    if (timeline.capture && !pinnedSpanOf(array, timeline.context)) {
      const remedy = 'Call it after graph.launch(), or record a copy with data({ into: pinnedBuffer }).';
      throw notCapturable(call, 'a graph can write only to host memory that is pinned', remedy);
    }
    await new Download(this.place(), array, timeline).run(options?.signal, {
      isHostPrivate: options?.into === undefined,
    });
    return array;
  }

  /** As `data`, but blocks. */
  dataSync(options?: StreamOptions & { into?: undefined }): HostArray<D, ArrayBuffer>;
  dataSync(options?: ReadOptions<D>): HostArray<D>;
  dataSync(options?: ReadOptions<D>): HostArray<D> {
    const call = this.callName('dataSync');
    const timeline = this.timeline(call, options, ['into', 'stream']);
    checkCanWait(call, timeline);
    const array = destination(call, this, options?.into);
    new Download(this.place(), array, timeline).runSync();
    return array;
  }

  /** @internal What errors call one of its methods. */
  protected abstract callName(method: string): string;

  /** @internal Where its elements are. It throws if they cannot be used. */
  protected abstract place(): Span;

  /** @internal Checks the options of a call, and chooses the stream for its work. */
  protected timeline(call: string, options: StreamOptions | undefined, keys: readonly string[]): Timeline {
    checkOptions(call, options, keys);
    return timelineFor(call, shareOf(this), options?.stream);
  }
}

function destination<D extends DType>(call: string, memory: DeviceMemory<D>, into: Host<D> | undefined): HostArray<D> {
  return into === undefined ? newHostArray(call, memory) : matchingHostArray(call, into, memory);
}
