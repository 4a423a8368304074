import { bytesOf, invalid } from '@cu/base';
import type { LinkInputs } from './compile/link-inputs.ts';
import { readCubin } from './images/cubin.ts';
import { readFatbin } from './images/fatbin.ts';
import { type Image, maxImageBytes, tooLarge } from './images/image.ts';
import { readPtx } from './images/ptx.ts';
import { binaryFormatOf, decode } from './ptx-text.ts';

/** What a compiler knows about kernels that their images do not say. */
export interface Extras {
  /** For a kernel whose symbol has no types (`extern "C"`), the mangled name of any function with its parameter list. */
  readonly mangled?: Readonly<Record<string, string>>;
  /** More names to find kernels by, each with its symbol. */
  readonly aliases?: Readonly<Record<string, string>>;
}

/** A module's code and what it declares. It is plain data, so it crosses threads without being parsed again. */
export interface Source {
  /** For messages: its path, or "the given code". */
  readonly name: string;
  readonly images: readonly Image[];
  readonly mangled: ReadonlyMap<string, string>;
  readonly aliases: ReadonlyMap<string, string>;
  /** What it is linked from, if it is. */
  readonly link?: LinkInputs;
}

/** Reads builds of the same code: any mix of PTX, cubins and fatbins. Errors call each by its entry in `imageNames`. */
export function sourceOf(
  name: string,
  images: readonly Uint8Array[],
  extras: Extras = {},
  imageNames?: readonly string[],
): Source {
  const nameOf = (index: number): string =>
    imageNames?.[index] ?? (images.length > 1 ? `image ${index + 1} of ${name}` : name);
  return {
    name,
    images: images.flatMap((bytes, index) => readImages(nameOf(index), bytesOf(bytes))),
    mangled: mapOf('mangled', extras.mangled),
    aliases: mapOf('aliases', extras.aliases),
  };
}

/** Parses PTX. */
export function sourceOfPtx(name: string, text: string): Source {
  return { ...sourceOf(name, []), images: [readPtx(name, text)] };
}

function readImages(name: string, bytes: Uint8Array): Image[] {
  if (bytes.length > maxImageBytes) throw tooLarge(name);
  const format = binaryFormatOf(bytes);
  if (format === 'fatbin') return readFatbin(name, bytes);
  // A copy, since what has been checked must not change before the driver gets it.
  return [format === 'cubin' ? readCubin(name, new Uint8Array(bytes)) : readPtx(name, decode(name, bytes))];
}

function mapOf(option: string, record: Extras['mangled'] = {}): Map<string, string> {
  const isRight =
    typeof record === 'object' && record !== null && Object.values(record).every((value) => typeof value === 'string');
  if (!isRight) throw invalid('Module.fromImages', `an object of strings for "${option}"`, record);
  return new Map(Object.entries(record));
}
