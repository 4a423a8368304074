// PNG by pngjs, which believes what a file says of its size. So the size is checked before it sees the file.

import { constants, inflateSync } from 'node:zlib';
import { PNG } from 'pngjs';
import { HttpError } from './http-error.ts';
import { settings } from './settings.ts';

/** Rows of red, green, blue and alpha, a byte each. */
export interface Image {
  readonly width: number;
  readonly height: number;
  readonly data: Uint8Array;
}

/** The signature, then the length and the type of the header chunk. */
const opening = Buffer.from('\x89PNG\r\n\x1a\n\0\0\0\rIHDR', 'latin1');
const headerEnd = 33;
const maxChunks = 1 << 15;
const channelsOfColourType: Readonly<Record<number, number>> = { 0: 1, 2: 3, 3: 1, 4: 2, 6: 4 };

/** Reads any kind of PNG as 8-bit RGBA, or throws an `HttpError`. */
export function decode(bytes: Uint8Array): Image {
  const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (!file.subarray(0, opening.length).equals(opening)) throw new HttpError(415, 'The body is not a PNG image.');
  try {
    checkSize(file);
    return PNG.sync.read(file);
  } catch (error) {
    throw error instanceof HttpError ? error : new HttpError(400, `The PNG is damaged: ${(error as Error).message}.`);
  }
}

/** Writes an RGBA PNG. Trying every filter on every row would take several times as long, and gains little on a blur. */
export function encode({ width, height, data }: Image): Uint8Array {
  const png = Object.assign(new PNG(), { width, height, data: Buffer.from(data.buffer, data.byteOffset, data.length) });
  return PNG.sync.write(png, { filterType: 2, deflateStrategy: constants.Z_RLE });
}

function checkSize(file: Buffer): void {
  const compressed = compressedPixels(file);
  const [width, height] = [file.readUInt32BE(16), file.readUInt32BE(20)];
  const { maxSide, maxPixels } = settings;
  if (width > maxSide || height > maxSide || width * height > maxPixels) {
    const limits = `${maxSide} on a side and ${maxPixels} in all`;
    throw new HttpError(413, `The image has ${width} by ${height} pixels, and the limits are ${limits}.`);
  }
  const pixelBits = file.readUInt8(24) * (channelsOfColourType[file.readUInt8(25)] ?? 0);
  if (width * height * pixelBits === 0 || pixelBits > 64) throw new Error('its header describes no image');

  // Each row starts with a byte that names its filter. Interlacing splits a row in up to four, and pads each part.
  const leastBytes = height * (1 + Math.ceil((width * pixelBits) / 8));
  const maxOutputLength = leastBytes + (file.readUInt8(28) ? 8 * height : 0);
  try {
    if (inflateSync(compressed, { maxOutputLength }).length >= leastBytes) return;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  throw new Error(`its data is not that of ${width} by ${height} pixels`);
}

/** A chunk is its length, type, data and checksum. pngjs makes an object of each, and of each colour of a palette. */
function compressedPixels(file: Buffer): Buffer {
  const parts: Buffer[] = [];
  let paletteBytes = 0;
  for (let at = headerEnd; at + 12 <= file.length; at += 12 + file.readUInt32BE(at)) {
    const type = file.toString('latin1', at + 4, at + 8);
    const data = file.subarray(at + 8, at + 8 + file.readUInt32BE(at));
    if (type === 'IEND') return Buffer.concat(parts);
    if (type === 'IHDR') throw new Error('it has a second header');
    if (type === 'IDAT') parts.push(data);
    if (type === 'PLTE') paletteBytes += data.length;
    if (parts.length > maxChunks) throw new Error(`its data is in over ${maxChunks} chunks`);
    if (paletteBytes > 3 * 256) throw new Error('its palette has over 256 colours');
  }
  throw new Error('it is cut short');
}
