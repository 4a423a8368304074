import { crc32, deflateSync } from 'node:zlib';

const signature = Buffer.from('\x89PNG\r\n\x1a\n', 'latin1');
const maxPixels = 1024;

function chunk(type: string, data: Uint8Array): Buffer {
  const bytes = Buffer.alloc(data.length + 12);
  bytes.writeUInt32BE(data.length);
  bytes.write(type, 4);
  bytes.set(data, 8);
  bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4);
  return bytes;
}

/** From black through red and yellow to white: red, green and blue each rise over a third of the range. */
const palette = Uint8ClampedArray.from({ length: 3 * 256 }, (_, i) => 3 * Math.floor(i / 3) - 255 * (i % 3));

/** A picture of a square of values from 0 to 1. Of a large one it shows every few values. */
export function pngOf(values: Float32Array, size: number): Buffer {
  const stride = Math.ceil(size / maxPixels);
  const side = Math.floor(size / stride);
  // Each line starts with the number of its filter, and 0 is none.
  const lines = new Uint8ClampedArray(side * (side + 1));
  for (let y = 0; y < side; y++) {
    for (let x = 0; x < side; x++) lines[y * (side + 1) + 1 + x] = 255 * (values[stride * (y * size + x)] as number);
  }

  const header = Buffer.alloc(13);
  header.writeUInt32BE(side, 0);
  header.writeUInt32BE(side, 4);
  header.set([8, 3], 8); // eight bits a pixel, through the palette
  return Buffer.concat([
    signature,
    chunk('IHDR', header),
    chunk('PLTE', Uint8Array.from(palette)),
    chunk('IDAT', deflateSync(lines)),
    chunk('IEND', new Uint8Array()),
  ]);
}
