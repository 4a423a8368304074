// A fatbin is unpacked here and never given to the driver, so that all it holds is checked and the choice is known.

import { decompress as decodeZstd } from 'fzstd';
import { decodeLz4 } from '../binary/lz4.ts';
import { Reader } from '../binary/reader.ts';
import { maxImageBytes } from '../io/files.ts';
import { decodeText } from '../io/text.ts';
import { readCubin } from './cubin.ts';
import type { Image } from './image.ts';
import { readPtx } from './ptx.ts';

const [ptxKind, cubinKind] = [1, 2];
const [lz4Flag, zstdFlag] = [0x2000, 0x8000];
const minEntryHeaderBytes = 64;
const maxEntries = 256;

interface Entry {
  readonly kind: number;
  readonly payload: Uint8Array;
  readonly decode: ((packed: Uint8Array, into: Uint8Array) => unknown) | undefined;
  readonly byteCount: number;
}

/** The PTX and cubins in a fatbin. Other entries, such as LTO code, are for a linker and are passed over. */
export function readFatbin(name: string, bytes: Uint8Array): Image[] {
  const file: Reader = new Reader(name, 'fatbin', bytes);
  const entries = entriesOf(file, [ptxKind, cubinKind]);
  file.check(entries.length > 0, 'it has neither PTX nor a cubin');

  return entries.map((entry, index) => {
    const entryName = `entry ${index + 1} of ${name}`;
    const content = unpack(file, entry);
    if (entry.kind === cubinKind) return readCubin(entryName, content);
    const end = content.indexOf(0);
    return readPtx(entryName, decodeText(end < 0 ? content : content.subarray(0, end)));
  });
}

/** Checks the cubins of the fatbin that `bytes` start with, and returns its size. */
export function checkCubinsOf(name: string, bytes: Uint8Array): number {
  const file = new Reader(name, 'fatbin', bytes);
  for (const entry of entriesOf(file, [cubinKind])) readCubin(`an entry of ${name}`, unpack(file, entry));
  return endOf(file);
}

function endOf(file: Reader): number {
  return file.uint(6, 2) + file.uint(8, 8);
}

/** The entries of these kinds. */
function entriesOf(file: Reader, kinds: readonly number[]): Entry[] {
  const start = file.uint(6, 2);
  file.check(file.uint(4, 2) === 1 && start >= 16, 'its header is damaged');
  const end = endOf(file);
  file.checkRange(0, end, 'its last entry');

  const entries: Entry[] = [];
  for (let at = start; at < end; ) {
    const [headerBytes, paddedBytes, flags] = [file.uint(at + 4, 4), file.uint(at + 8, 8), file.uint(at + 40, 4)];
    const next = at + headerBytes + paddedBytes;
    const decode = flags & zstdFlag ? decodeZstd : flags & lz4Flag ? decodeLz4 : undefined;
    const payloadBytes = decode ? file.uint(at + 16, 4) : paddedBytes;
    file.check(headerBytes >= minEntryHeaderBytes && next <= end && payloadBytes <= paddedBytes, 'an entry is damaged');
    file.check(entries.length < maxEntries, `it has more than the limit of ${maxEntries} entries`);
    entries.push({
      kind: file.uint(at, 2),
      payload: file.slice(at + headerBytes, payloadBytes, 'an entry'),
      decode,
      byteCount: decode ? file.uint(at + 56, 8) : paddedBytes,
    });
    at = next;
  }
  const wanted = entries.filter(({ kind }) => kinds.includes(kind));
  const total = wanted.reduce((sum, { byteCount }) => sum + byteCount, 0);
  file.check(total <= maxImageBytes, `it unpacks to more than the limit of ${maxImageBytes >> 20} MiB`);
  return wanted;
}

function unpack(file: Reader, { payload, decode, byteCount }: Entry): Uint8Array {
  if (!decode) return new Uint8Array(payload);
  const content = new Uint8Array(byteCount);
  try {
    decode(payload, content);
  } catch (error) {
    throw file.damaged(`an entry cannot be unpacked (${(error as Error).message})`);
  }
  return content;
}
