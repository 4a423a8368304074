import { numberOf } from '../address-space.ts';
import type { Dim3 } from '../dim3.ts';
import { describeSite } from '../errors.ts';
import type { Geometry, Sampler, Texels } from '../interface.ts';
import { denormalize, gather, givesFloats, sample, sampled } from '../numbers/sampling.ts';
import { floatOf } from '../numbers/scratch.ts';
import type { Thread } from '../runtime/thread.ts';

/** How many coordinates of each geometry are a position, as against a layer or a face. 1D is 2D at y = 0. */
const AXES: Record<Geometry, number> = { linear: 1, '1d': 2, '2d': 2, '3d': 3, a1d: 1, a2d: 2, cube: 2, acube: 2 };

/** The face of a cube that a direction points at, and where on it, from 0 to 1. */
function onCube(x: number, y: number, z: number): Dim3 {
  const major = Math.max(Math.abs(x), Math.abs(y), Math.abs(z));
  const at = (s: number, t: number, face: number): Dim3 => [(s / major + 1) / 2, (t / major + 1) / 2, face];
  if (major === Math.abs(z)) return z < 0 ? at(-x, -y, 5) : at(x, -y, 4);
  if (major === Math.abs(y)) return y < 0 ? at(x, -z, 3) : at(x, z, 2);
  return x < 0 ? at(z, -y, 1) : at(-z, -y, 0);
}

/** One `tex`, or one `tld4` if it has a channel to gather. */
export class TextureFetch {
  constructor(
    readonly geometry: Geometry,
    readonly hasFloatCoordinates: boolean,
    readonly wantsFloats: boolean,
    readonly line: number,
    readonly gatheredChannel?: number,
  ) {}

  /** Leaves the channels in `sampled`. The coordinates are bits. */
  run(thread: Thread, lo: number, hi: number, xBits: number, yBits: number, zBits: number, layer: number): void {
    const handle = numberOf(lo, hi);
    const texture = thread.block.grid.launch.services.findTexels('texture', handle, () => thread.siteAt(this.line));
    if (!texture) {
      sampled.fill(0);
      return;
    }
    const { texels, sampler } = texture;
    this.#checkKind(thread, texels, sampler);

    const { geometry, hasFloatCoordinates } = this;
    const [width, height, depth] = texels.size;
    const axes = Math.max(AXES[geometry], AXES[texels.geometry]);
    const slice = Math.min(layer >>> 0, depth - 1);
    if (!hasFloatCoordinates) {
      sample(texels, sampler, axes, xBits + 0.5, yBits + 0.5, axes === 3 ? zBits + 0.5 : slice);
      return;
    }
    const [x, y, z] = [floatOf(xBits), floatOf(yBits), floatOf(zBits)];
    if (geometry === 'cube' || geometry === 'acube') {
      const [s, t, face] = onCube(x, y, z);
      const first = 6 * Math.min(layer >>> 0, Math.ceil(depth / 6) - 1);
      sample(texels, sampler, 2, s * width, t * height, Math.min(first + face, depth - 1));
      return;
    }
    const inTexels = (coordinate: number, length: number): number =>
      sampler.normalizesCoordinates ? denormalize(coordinate, length) : coordinate;
    if (this.gatheredChannel !== undefined) {
      gather(texels, sampler, this.gatheredChannel, inTexels(x, width), inTexels(y, height));
      return;
    }
    sample(texels, sampler, axes, inTexels(x, width), inTexels(y, height), axes === 3 ? inTexels(z, depth) : slice);
  }

  /** The GPU checks neither the geometry nor the type, and gives whatever bits it finds. */
  #checkKind(thread: Thread, texels: Texels, sampler: Sampler): void {
    const { launch, reported } = thread.block.grid;
    const wanted = this.geometry === '1d' && !this.hasFloatCoordinates ? 'linear' : this.geometry;
    const isFlat = (geometry: Geometry): boolean => geometry === '1d' || geometry === '2d';
    const fits = wanted === texels.geometry || (isFlat(this.geometry) && isFlat(texels.geometry));
    const isFloat = givesFloats(texels, sampler);
    if ((fits && isFloat === this.wantsFloats) || reported.has(this)) return;
    reported.add(this);
    const site = thread.siteAt(this.line);
    if (launch.isWaived('CU_SIM_WRONG_TEXTURE', [site])) return;
    const kind = (geometry: Geometry, floats: boolean): string => `(${geometry}, ${floats ? 'floats' : 'integers'})`;
    launch.report?.(
      'CU_SIM_WRONG_TEXTURE',
      `${describeSite(site)} read a texture ${kind(texels.geometry, isFloat)} as if it were ${kind(wanted, this.wantsFloats)}.\n` +
        "  Match the fetch to the texture's shape and format. Integers give floats only with normalized reads.",
    );
  }
}
