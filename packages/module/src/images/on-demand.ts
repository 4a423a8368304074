// Traced code whose PTX depends on the device, and is made when a device first needs it.

import { CudaError } from '@cu/base';
import type { Image } from './image.ts';
import { readTracedPtx, type TracedPtx } from './ptx.ts';
import type { Source } from './source.ts';

/** What makes the PTX of traced kernels for each architecture. */
export interface Tracer {
  /** All that it tells apart. */
  readonly architectures: readonly number[];
  /** The PTX for a device, as the same object each time. It throws if the kernels cannot run there. */
  buildFor(architecture: number): TracedPtx;
}

/** Kept beside the sources, which must stay plain data. */
const tracers = new WeakMap<Source, Tracer & { readonly images: Map<TracedPtx, Image> }>();

/** Lets `tracer` add to the images of `source`, which so far are those of `builds`. */
export function traceOnDemand(source: Source, builds: readonly TracedPtx[], tracer: Tracer): void {
  const images = new Map(builds.map((build, at) => [build, source.images[at] as Image]));
  tracers.set(source, { ...tracer, images });
}

/** The images of a source among which a device chooses. */
export function imagesFor(source: Source, architecture: number): readonly Image[] {
  const tracer = tracers.get(source);
  if (!tracer) return source.images;
  const build = tracer.buildFor(architecture);
  const image = tracer.images.get(build) ?? readTracedPtx(source.name, build);
  // Loads record an image by its index, so images are only ever added at the end.
  if (!tracer.images.has(build)) (source.images as Image[]).push(image);
  tracer.images.set(build, image);
  return [image];
}

/** The source with every image that it can have, for where its tracer cannot follow: another thread, or a link. */
export function completed(source: Source): Source {
  for (const architecture of tracers.get(source)?.architectures ?? []) {
    try {
      imagesFor(source, architecture);
    } catch (error) {
      if (!(error instanceof CudaError) || error.code !== 'CU_UNSUPPORTED_ARCHITECTURE') throw error;
    }
  }
  return source;
}
