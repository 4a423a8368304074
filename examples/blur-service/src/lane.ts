// A lane is a thread with a stream, and takes one image at a time. Decoding and encoding hold up only that thread.

import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { Context, CudaArray, DeviceBuffer, PinnedBuffer, Stream, Texture, type Token } from '@cu/context';
import { Module } from '@cu/module';
import { HttpError } from './http-error.ts';
import type { Job, Outcome } from './messages.ts';
import { decode, encode, type Image } from './png.ts';
import { settings } from './settings.ts';

const { maxSide, maxPixels, kernelTimeoutMs } = settings;
/** Past this, an image leaves garbage of several times its size, which takes less time to collect than it did to make. */
const largeImageBytes = 1 << 20;

const tokens: { context: Token<Context>; module: Token<Module> } = workerData;
const context = Context.adopt(tokens.context);
const module = Module.adopt(tokens.module);
const blurRows = module.kernel('blur_rows');
const blurColumns = module.kernel('blur_columns');

// All is made once, for the largest image. So no request can run out of device memory, and none waits for another's
// kernel, as the driver does to destroy an array.
const stream = new Stream({ context, nonBlocking: true });
const pinned = PinnedBuffer.alloc(4 * maxPixels, 'uint8', { context });
const source = CudaArray.alloc({ width: maxSide, height: maxSide, channels: 4 }, 'uint8', { context });
const texture = new Texture(source, { normalizedReads: true });
const rows = DeviceBuffer.alloc(4 * maxPixels, 'float32', { stream });
const blurred = DeviceBuffer.alloc(4 * maxPixels, 'uint8', { stream });

/** The result is good until the next call. */
async function blur({ width, height, data }: Image, sigma: number, signal?: AbortSignal): Promise<Image> {
  const pixels = pinned.array.subarray(0, data.length);
  pixels.set(data);
  await source.region({ width, height }).write(pixels, { stream, signal });
  const launch = { threads: [width, height], block: [32, 8], stream } as const;
  blurRows.launch(launch, rows, texture, width, height, sigma);
  blurColumns.launch(launch, blurred, rows, width, height, sigma);
  await blurred.subarray(0, data.length).data({ into: pixels, stream, signal });
  return { width, height, data: pixels };
}

/** Any error but a bad image's is left uncaught, and so has the process replaced. */
async function run({ png, sigma }: Job): Promise<Outcome> {
  // A signal ends the wait and not the kernel. Only the end of the process does that.
  const hung = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  let isLarge = false;
  try {
    const image = decode(png);
    isLarge = image.data.length > largeImageBytes;
    timer = setTimeout(() => hung.abort(new Error(`A kernel ran for over ${kernelTimeoutMs} ms.`)), kernelTimeoutMs);
    return { png: encode(await blur(image, sigma, hung.signal)) };
  } catch (error) {
    if (error instanceof HttpError) return { status: error.status, message: error.message };
    throw error;
  } finally {
    clearTimeout(timer);
    if (isLarge) setImmediate(() => globalThis.gc?.());
  }
}

// The driver may load a kernel at its first launch, and waits for running ones to do so.
await blur({ width: 1, height: 1, data: new Uint8Array(4) }, 1);

const port = parentPort as MessagePort;
port.on('message', async (job: Job) => port.postMessage(await run(job)));
port.postMessage('ready');
