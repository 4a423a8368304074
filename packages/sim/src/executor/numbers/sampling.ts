// The arithmetic of the texture unit. What the programming guide leaves open is as measured on an H200.

import type { Addressing, ChannelFormat, Sampler, Texels } from '../interface.ts';
import { FORMATS } from './formats.ts';
import { floatOf } from './scratch.ts';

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
  { size, pitch, format, channels, view }: Texels,
  { addressing }: Sampler,
  i: number,
  j: number,
  k: number,
): number {
  const column = indexOn(addressing[0], i, size[0]);
  const row = indexOn(addressing[1], j, size[1]);
  const slice = indexOn(addressing[2], k, size[2]);
  if (column === OUTSIDE || row === OUTSIDE || slice === OUTSIDE) return OUTSIDE;
  const texelBytes = channels * format.byteCount;
  const offset = (slice * size[1] + row) * pitch + column * texelBytes;
  return offset + texelBytes <= view.byteLength ? offset : OUTSIDE;
}

/** The border has the texels' format. Integers take the bits of the float that was given. */
function borderBits(
  { kind, byteCount }: ChannelFormat,
  { borderColor, normalizesReads }: Sampler,
  channel: number,
): number {
  const value = borderColor[channel] as number;
  if (kind === 'float' && byteCount === 2) return FORMATS.f16.encode(value, 'rz');
  if (!normalizesReads) return FORMATS.f32.encode(value, 'rn');
  const [min, scale] = kind === 'signed' ? [-1, 2 ** (8 * byteCount - 1) - 1] : [0, 2 ** (8 * byteCount) - 1];
  return Math.trunc(Math.max(min, Math.min(value, 1)) * scale);
}

function bitsAt({ view, format }: Texels, sampler: Sampler, offset: number, channel: number): number {
  const { byteCount } = format;
  if (offset === OUTSIDE) return borderBits(format, sampler, channel) & (-1 >>> (32 - 8 * byteCount));
  const at = offset + channel * byteCount;
  if (byteCount === 4) return view.getInt32(at, true);
  return byteCount === 2 ? view.getUint16(at, true) : view.getUint8(at);
}

/** The number that the bits of a float, or of an integer of 8 or 16 bits, are read as. */
function numberOf({ kind, byteCount }: ChannelFormat, sampler: Sampler, bits: number): number {
  if (kind === 'float') return byteCount === 4 ? floatOf(FORMATS.f32.flush(bits)) : FORMATS.f16.decode(bits);
  const spare = 32 - 8 * byteCount;
  if (kind === 'unsigned') return sampler.normalizesReads ? bits / (-1 >>> spare) : bits;
  const value = (bits << spare) >> spare;
  return sampler.normalizesReads ? Math.max(-1, value / (0x7fffffff >> spare)) : value;
}

function pick(texels: Texels, sampler: Sampler, offset: number): void {
  const result = givesFloats(texels, sampler) ? sampledFloats : sampled;
  for (let channel = 0; channel < texels.channels; channel++) {
    const bits = bitsAt(texels, sampler, offset, channel);
    if (texels.format.byteCount === 4) sampled[channel] = bits;
    else result[channel] = numberOf(texels.format, sampler, bits);
  }
}

/** The weights of the corners are whole steps too: the whole is shared out along z, then x, then y, rounding each time. */
function weightOf(corner: number, a: number, b: number, c: number): number {
  const slice = corner & 4 ? c : STEPS - c;
  const right = Math.round((slice * a) / STEPS);
  const column = corner & 1 ? right : slice - right;
  // Ties go to the corners on the diagonal.
  const diagonal = Math.round((column * (corner & 1 ? b : STEPS - b)) / STEPS);
  return (corner & 1) === ((corner >> 1) & 1) ? diagonal : column - diagonal;
}

/** A blend is no finer than its texels, or for integers than 16 bits. */
function roundBlend({ kind, byteCount }: ChannelFormat, value: number): number {
  if (kind === 'float') {
    const format = byteCount === 4 ? FORMATS.f32 : FORMATS.f16;
    return format.decode(format.encode(value, 'rna'));
  }
  const scale = kind === 'signed' ? 0x7fff : 0xffff;
  return Math.round(value * scale) / scale;
}

const sums = new Float64Array(4);

/** Blends the texels around a position that is given in steps from the centre of the first. */
function blend(texels: Texels, sampler: Sampler, x: number, y: number, z: number): void {
  const { format, channels } = texels;
  const [i, j, k] = [Math.floor(x / STEPS), Math.floor(y / STEPS), Math.floor(z / STEPS)];
  sums.fill(0);
  for (let corner = 0; corner < 8; corner++) {
    const weight = weightOf(corner, x - i * STEPS, y - j * STEPS, z - k * STEPS) / STEPS;
    if (weight === 0) continue;
    const offset = offsetOf(texels, sampler, i + (corner & 1), j + ((corner >> 1) & 1), k + (corner >> 2));
    for (let channel = 0; channel < channels; channel++) {
      (sums[channel] as number) += weight * numberOf(format, sampler, bitsAt(texels, sampler, offset, channel));
    }
  }
  for (let channel = 0; channel < channels; channel++)
    sampledFloats[channel] = roundBlend(format, sums[channel] as number);
}

/** A normalized coordinate in texels. It keeps 21 bits after the point. */
export function denormalize(coordinate: number, length: number): number {
  return (Math.floor(coordinate * 2 ** 21) / 2 ** 21) * length;
}

/** A NaN counts as 0, and the rest stays where whole numbers are exact. */
const tame = (coordinate: number): number => Math.max(-(2 ** 32), Math.min(coordinate || 0, 2 ** 32));

/** A position in steps from the centre of the first texel. */
const steps = (coordinate: number): number => Math.round((coordinate - 0.5) * STEPS);

/** The four texels that a filter would blend, in the order in which they are gathered. */
const GATHERED = [
  [0, 1],
  [1, 1],
  [1, 0],
  [0, 0],
] as const;

/** Reads one channel of the four texels around a position in a 2D texture, into `sampled`. */
export function gather(texels: Texels, sampler: Sampler, channel: number, x: number, y: number): void {
  const [i, j] = [Math.floor(steps(tame(x)) / STEPS), Math.floor(steps(tame(y)) / STEPS)];
  const corners = GATHERED.map(([right, down]) => {
    sampled.fill(0);
    pick(texels, sampler, offsetOf(texels, sampler, i + right, j + down, 0));
    return sampled[channel] as number;
  });
  sampled.set(corners);
}

/** Reads a texture at a position in texels, into `sampled`. Past the first `axes`, y is ignored and z is a layer. */
export function sample(texels: Texels, sampler: Sampler, axes: number, x: number, y: number, z: number): void {
  const [u, v, w] = [tame(x), axes > 1 ? tame(y) : 0.5, axes > 2 ? tame(z) : z + 0.5];
  sampled.fill(0);
  if (sampler.filters) {
    blend(texels, sampler, steps(u), steps(v), steps(w));
  } else {
    pick(texels, sampler, offsetOf(texels, sampler, Math.floor(u), Math.floor(v), Math.floor(w)));
  }
}
