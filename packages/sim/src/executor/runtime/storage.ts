/** The integers in which memory is read and written. */
export type View = Int8Array | Int16Array | Int32Array;

/** The views of a `Storage`, by the length of their elements as a power of two. */
export const VIEW_NAMES = ['bytes', 'halves', 'words'] as const;

/** A run of memory, seen in each width. Typed arrays are several times as quick as a `DataView`. */
export class Storage {
  readonly bytes: Int8Array;
  readonly halves: Int16Array;
  readonly words: Int32Array;

  /** `source` must start at a multiple of 4. */
  constructor(source: Uint8Array) {
    const { buffer, byteOffset, length } = source;
    this.bytes = new Int8Array(buffer, byteOffset, length);
    this.halves = new Int16Array(buffer, byteOffset, Math.floor(length / 2));
    this.words = new Int32Array(buffer, byteOffset, Math.floor(length / 4));
  }

  /** New memory, full of zeros. */
  static zeroed(byteCount: number): Storage {
    return new Storage(new Uint8Array(new ArrayBuffer(byteCount)));
  }

  /** The view whose elements have `1 << shift` bytes. */
  view(shift: number): View {
    if (shift === 2) return this.words;
    return shift === 1 ? this.halves : this.bytes;
  }
}
