import { type Kind, knownKinds } from './kind.ts';

/** A slot has a kind's id, the length of its JSON, and the JSON. */
const [slotBytes, textOffset] = [1024, 8];
const maxSlots = 64;
const claimed = -2;

/** Descriptors that threads have published at the end of a ledger, for threads that have not imported their packages. */
export class KindTable {
  readonly byteLength: number;
  readonly #memory: SharedArrayBuffer;
  readonly #published = new WeakSet<Kind>();

  /** A small ledger has no table. */
  constructor(memory: SharedArrayBuffer) {
    this.#memory = memory;
    this.byteLength = slotBytes * Math.min(maxSlots, Math.floor(memory.byteLength / slotBytes / 16));
  }

  /** Makes sure that every thread can destroy a resource of this kind. Two threads may both add it, which does no harm. */
  publish(kind: Kind): void {
    const destructor = kind.destroy ?? kind.abort;
    if (!destructor || typeof destructor === 'function' || this.#published.has(kind)) return;
    if (!this.#slotOf(kind.id)) {
      const slot = this.#slots.find((each) => Atomics.compareExchange(each, 0, 0, claimed) === 0);
      const text = Buffer.from(JSON.stringify(kind));
      if (!slot || text.length > slotBytes - textOffset) throw new Error(`The ledger has no room for "${kind.name}".`);
      slot[1] = text.copy(textOf(slot));
      Atomics.store(slot, 0, kind.id);
    }
    this.#published.add(kind);
  }

  /** The kind with this id. An unknown id is that of a kind with no destructor. */
  find(id: number): Kind {
    const known = knownKinds.get(id);
    if (known) return known;
    const slot = this.#slotOf(id);
    if (!slot) return { id, name: 'resource', fields: [], cells: [] };
    const kind: Kind = JSON.parse(textOf(slot).toString('utf8', 0, slot[1]));
    knownKinds.set(id, kind);
    return kind;
  }

  /** The kinds that any thread has published. */
  published(): Kind[] {
    const ids = this.#slots.map((slot) => Atomics.load(slot, 0));
    return ids.filter((id) => id !== 0 && id !== claimed).map((id) => this.find(id));
  }

  get #slots(): Int32Array[] {
    const start = this.#memory.byteLength - this.byteLength;
    const slotAt = (index: number): Int32Array =>
      new Int32Array(this.#memory, start + index * slotBytes, slotBytes / 4);
    return Array.from({ length: this.byteLength / slotBytes }, (_, index) => slotAt(index));
  }

  #slotOf(id: number): Int32Array | undefined {
    return id === 0 ? undefined : this.#slots.find((slot) => Atomics.load(slot, 0) === id);
  }
}

function textOf({ buffer, byteOffset }: Int32Array): Buffer {
  return Buffer.from(buffer, byteOffset + textOffset, slotBytes - textOffset);
}
