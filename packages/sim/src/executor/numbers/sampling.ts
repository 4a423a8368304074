// The arithmetic of the texture unit.

import type { Addressing, Sampler, Texels } from '../interface.ts';
import { FORMATS } from './formats.ts';

/** The bits of the four channels of the last `sample`. */
export const sampled = new Int32Array(new ArrayBuffer(16));
const sampledFloats = new Float32Array(sampled.buffer);

/** Filter weights have 8 bits after the point. */
const STEPS = 256;
const OUTSIDE = -1;

/** Whether the channels of a texture are read as floats. */
export function givesFloats({ format }: Texels, { normalizesReads }: Sampler): boolean {
  return format.kind === 'float' || normalizesReads;
}

function indexOn(addressing: Addressing, index: number, length: number): number {
  if (index >= 0 && index < length) return index;
  if (addressing === 'border') return OUTSIDE;
  if (addressing === 'clamp') return index < 0 ? 0 : length - 1;
  const period = addressing === 'wrap' ? length : 2 * length;
  const phase = ((index % period) + period) % period;
  return phase < length ? phase : period - 1 - phase;
}

/** Where a texel's bytes are. */
function offsetOf(
  { size, pitch, format, channels }: Texels,
  { addressing }: Sampler,
  i: number,
  j: number,
  k: number,
): number {
  const column = indexOn(addressing[0], i, size[0]);
  const row = indexOn(addressing[1], j, size[1]);
  const slice = indexOn(addressing[2], k, size[2]);
  if (column === OUTSIDE || row === OUTSIDE || slice === OUTSIDE) return OUTSIDE;
  return (slice * size[1] + row) * pitch + column * channels * format.byteCount;
}

function channelAt({ view, format }: Texels, sampler: Sampler, offset: number, channel: number): number {
  if (offset === OUTSIDE) return sampler.borderColor[channel] as number;
  const { kind, byteCount } = format;
  const at = offset + channel * byteCount;
  if (byteCount === 4) return kind === 'float' ? view.getFloat32(at, true) : view.getInt32(at, true);
  const bits = byteCount === 2 ? view.getUint16(at, true) : view.getUint8(at);
  if (kind === 'float') return FORMATS.f16.decode(bits);
  const spare = 32 - 8 * byteCount;
  if (kind === 'unsigned') return sampler.normalizesReads ? bits / (-1 >>> spare) : bits;
  const value = (bits << spare) >> spare;
  return sampler.normalizesReads ? Math.max(-1, value / (0x7fffffff >> spare)) : value;
}

function pick(texels: Texels, sampler: Sampler, offset: number): void {
  // By bits, so that a NaN keeps its payload.
  const isWord = offset !== OUTSIDE && texels.format.byteCount === 4;
  const result = givesFloats(texels, sampler) ? sampledFloats : sampled;
  for (let channel = 0; channel < texels.channels; channel++) {
    if (isWord) sampled[channel] = texels.view.getInt32(offset + 4 * channel, true);
    else result[channel] = channelAt(texels, sampler, offset, channel);
  }
}

const sums = new Float64Array(4);

/** Blends the texels around a position that is given in steps from the centre of the first. */
function blend(texels: Texels, sampler: Sampler, x: number, y: number, z: number): void {
  const [i, j, k] = [Math.floor(x / STEPS), Math.floor(y / STEPS), Math.floor(z / STEPS)];
  const [a, b, c] = [x - i * STEPS, y - j * STEPS, z - k * STEPS];
  sums.fill(0);
  for (let corner = 0; corner < 8; corner++) {
    const [di, dj, dk] = [corner & 1, (corner >> 1) & 1, corner >> 2];
    const weight = ((di ? a : STEPS - a) * (dj ? b : STEPS - b) * (dk ? c : STEPS - c)) / STEPS ** 3;
    if (weight === 0) continue;
    const offset = offsetOf(texels, sampler, i + di, j + dj, k + dk);
    for (let channel = 0; channel < texels.channels; channel++) {
      (sums[channel] as number) += weight * channelAt(texels, sampler, offset, channel);
    }
  }
  sampledFloats.set(sums);
}

/** A NaN counts as 0, and the rest stays where whole numbers are exact. */
const tame = (coordinate: number): number => Math.max(-(2 ** 32), Math.min(coordinate || 0, 2 ** 32));

/** Reads a texture at a position in texels, into `sampled`. Past the first `axes`, y is ignored and z is a layer. */
export function sample(texels: Texels, sampler: Sampler, axes: number, x: number, y: number, z: number): void {
  const [u, v, w] = [tame(x), axes > 1 ? tame(y) : 0.5, axes > 2 ? tame(z) : z + 0.5];
  sampled.fill(0);
  if (sampler.filters) {
    const steps = (coordinate: number): number => Math.round((coordinate - 0.5) * STEPS);
    blend(texels, sampler, steps(u), steps(v), steps(w));
  } else {
    pick(texels, sampler, offsetOf(texels, sampler, Math.floor(u), Math.floor(v), Math.floor(w)));
  }
}
