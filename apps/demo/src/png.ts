import { encode } from 'fast-png';

const maxPixels = 1024;

/** From black through red and yellow to white: red, green and blue each rise over a third of the range. */
const palette = Array.from({ length: 256 }, (_, i) => [...Uint8ClampedArray.of(3 * i, 3 * i - 255, 3 * i - 510)]);

/** A picture of a square of values from 0 to 1. Of a large one it shows every few values. */
export function pngOf(values: Float32Array, size: number): Uint8Array {
  const stride = Math.ceil(size / maxPixels);
  const side = Math.floor(size / stride);
  const data = new Uint8ClampedArray(side * side);
  for (let y = 0; y < side; y++) {
    for (let x = 0; x < side; x++) data[y * side + x] = 255 * (values[stride * (y * size + x)] as number);
  }
  return encode({ width: side, height: side, data, channels: 1, palette });
}
