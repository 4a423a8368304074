// PTX as editors and shells save it, turned into the plain ASCII that the driver takes. Lines keep their numbers.

import { cudaError } from '@cu/base';

const binaryFormats = new Map(Object.entries({ '7f454c46': 'cubin', '50ed55ba': 'fatbin' } as const));

/** What the first bytes of an image say that it is, unless it is text. */
export function binaryFormatOf(bytes: Uint8Array): 'cubin' | 'fatbin' | undefined {
  return binaryFormats.get(Buffer.from(bytes.subarray(0, 4)).toString('hex'));
}

/** The text of PTX in UTF-8 or UTF-16, with or without a byte order mark. */
export function decode(name: string, bytes: Uint8Array): string {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  const binary = binaryFormatOf(buffer);
  if (binary) throw notPtx(name, `a ${binary}`);

  const [first, second] = buffer;
  const isLittleEndian = (first === 0xff && second === 0xfe) || (first !== 0 && second === 0);
  const isBigEndian = (first === 0xfe && second === 0xff) || (first === 0 && second !== 0);
  if (!isLittleEndian && !isBigEndian) return buffer.toString('utf8');
  const units = Buffer.from(buffer.subarray(0, buffer.length & ~1));
  return (isBigEndian ? units.swap16() : units).toString('utf16le');
}

/** The error for something that was given as PTX and is not. */
export function notPtx(name: string, what: string): Error {
  return cudaError(
    'CUDA_ERROR_INVALID_IMAGE',
    `${name} is ${what}, not PTX.`,
    'Make PTX with `nvcc -ptx kernels.cu`. Module.fromFile and Module.fromImages take cubins and fatbins too.',
  );
}

/** Text without what comes from how it was saved: a byte order mark, other line ends and spaces, a closing NUL. */
export function normalize(text: string): string {
  let end = text.length;
  while (text[end - 1] === '\0' || text[end - 1] === '\x1a') end--;
  return text
    .slice(text.startsWith('\ufeff') ? 1 : 0, end)
    .replace(/\r\n?/g, '\n')
    .replaceAll('\u00a0', ' ');
}

/** The image for the driver. Parsing has shown that any character outside ASCII is in a comment or a string. */
export function imageOf(text: string): Uint8Array {
  return new TextEncoder().encode(text.replace(/[^\t\n -~]/g, ' '));
}
