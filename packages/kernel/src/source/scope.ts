// The names that the code being read can see.

import { type Abstract, type Cell, unknown } from './abstract.ts';
import { internalsOf } from './closure.ts';
import { atomOf, outerCell, readProperty } from './heap.ts';
import { assumedNames } from './kernel-api.ts';
import type { Reading } from './reading.ts';
import { type FunctionNode, nameOf, type Source } from './syntax.ts';

/** One call of a function. */
export interface Frame {
  readonly node: FunctionNode;
  /** Whether its caller drops what it returns, as `when` does. */
  readonly dropsResult: boolean;
  /** Whether its caller takes what it returns for true or false, as `filter` does. */
  readonly testsResult: boolean;
  readonly results: Abstract[];
  /** The region of its outermost statements, until one of them may have returned. */
  straightRegion?: object;
}

/** A block of the code being read. */
export class Scope {
  readonly reading: Reading;
  readonly source: Source;
  readonly frame: Frame;
  readonly surroundings: Surroundings;
  readonly #parent: Scope | undefined;
  readonly #cells = new Map<string, Cell>();

  constructor(outer: Scope | Surroundings, frame: Frame) {
    this.#parent = outer instanceof Scope ? outer : undefined;
    this.surroundings = outer instanceof Scope ? outer.surroundings : outer;
    this.reading = outer.reading;
    this.source = outer.source;
    this.frame = frame;
  }

  /** A block inside this one. */
  nested(): Scope {
    return new Scope(this, this.frame);
  }

  declare(name: string, value: Abstract): void {
    this.#cells.set(name, this.reading.cell(value));
  }

  /** The variable of this name, if the code being read declares it. */
  local(name: string): Cell | undefined {
    return this.#cells.get(name) ?? this.#parent?.local(name);
  }

  lookUp(name: string): Cell {
    return this.local(name) ?? this.surroundings.lookUp(name, this);
  }

  /** Whether this is written inside the function `node`. */
  isWithin(node: FunctionNode): boolean {
    return this.frame.node === node || (this.#parent?.isWithin(node) ?? false);
  }
}

/** The variables around a function that was there before the trace. */
export class Surroundings {
  readonly reading: Reading;
  readonly source: Source;
  /** The function's name, for messages. */
  readonly name: string;
  readonly #fn: object;
  readonly #cells = new Map<string, Cell>();
  #internals: ReturnType<typeof internalsOf> | undefined;

  constructor(reading: Reading, fn: object, source: Source) {
    this.reading = reading;
    this.source = source;
    this.name = nameOf(fn);
    this.#fn = fn;
  }

  lookUp(name: string, scope: Scope): Cell {
    const cell = this.#cells.get(name) ?? outerCell(this.#valueOf(name, scope));
    this.#cells.set(name, cell);
    return cell;
  }

  /** Whether a free name belongs to the module, and not to a function around this one, whose caller may have chosen it. */
  isTopLevel(name: string): boolean {
    const scopes = this.#internals?.scopes ?? [];
    return scopes.findIndex((each) => name in each) === scopes.length - 1;
  }

  #valueOf(name: string, scope: Scope): Abstract {
    if (name === 'undefined') return [atomOf(this.reading, undefined)];
    if (name === 'this') return [unknown];
    this.#internals ??= internalsOf(this.#fn, this.reading);
    const { scopes } = this.#internals;
    if (!scopes) {
      this.reading.hasUnresolvedNames = true;
      return [assumedNames.has(name) ? atomOf(this.reading, assumedNames.get(name)) : unknown];
    }
    const holder = scopes.find((each) => name in each);
    if (holder) return [atomOf(this.reading, holder[name])];
    return name in globalThis ? readProperty([atomOf(this.reading, globalThis)], name, scope) : [unknown];
  }
}
