// Abstract values: all that an expression might be, whichever way JavaScript's own branches go.

import type { Node } from 'acorn';
import type { Scope } from './scope.ts';
import type { FunctionNode } from './syntax.ts';

/** Each thing that an expression might be. */
export type Abstract = readonly Atom[];
/** One thing that an expression might be. */
export type Atom = Traced | Compound | Closure | Literal | Stale | typeof computed | typeof unknown;

/** A primitive whose value is known. */
export interface Literal {
  readonly kind: 'literal';
  readonly value: unknown;
}

/** A function that the code being read makes. */
export interface Closure {
  readonly kind: 'closure';
  readonly node: FunctionNode;
  readonly scope: Scope;
}

/** A piece of the user's source. */
export interface Site {
  readonly node: Node;
  readonly scope: Scope;
}

/** Marks what depends on an assignment in a branch or loop of the kernel, which JavaScript made exactly once. */
export interface Stale {
  readonly kind: 'stale';
  readonly write: Site;
  /** `when`, `range` or `loopWhile`. */
  readonly call: string;
  /** The function that made the assignment, if it is defined outside that branch or loop. */
  readonly helper: FunctionNode | undefined;
}

/** An object, a list or a function. */
export interface Compound {
  readonly kind: 'compound';
  /** The thing itself, if it was there before the trace. */
  readonly real?: object;
  /** The function that made it otherwise. */
  readonly owner?: FunctionNode;
  readonly isList: boolean;
  /** The length of a list, while that is known. */
  length?: number;
  readonly cells: Map<string, Cell>;
  /** What has been stored under keys that are not known. */
  readonly rest: Cell;
}

/** A variable or a property. */
export interface Cell {
  value: Abstract;
  /** Cells are numbered as they are made, so one from outside a loop has a lower number than any from inside. */
  readonly serial: number;
  /** The stretch of straight-line code that made it. Only an assignment there is sure to replace its value. */
  region?: object;
  /** Whether it is a property with a getter or a setter, which an assignment does not simply replace. */
  isAccessor?: boolean;
}

/** A traced value, a pointer or a tile. */
export class Traced {
  readonly kind = 'traced';
  readonly sort: 'number' | 'condition' | 'pointer' | 'tile';
  /** Whether making it did nothing else, so that nobody would make it only to drop it. */
  readonly isPure: boolean;
  /** The same value, before it was handed to another function. */
  readonly parent: Traced | undefined;
  /** Whether it goes into the kernel, or to code that is not read. */
  isUsed = false;
  /** Whether the code asks for its JavaScript type, and so expects other things in its place. */
  isGuarded = false;
  /** Whether the function that was handed it calls a method of it in any case, and so takes nothing else in its place. */
  isRequired = false;
  /** Whether it is a parameter of the traced function that another caller could leave out. */
  mayBeLeftOut = false;
  /** Whether `variable()` made it. */
  isVariable = false;
  /** What it was handed over by: a function that takes it, or the call that returned it. */
  readonly route: object | undefined;
  /** This, and what it was in each function before. */
  readonly lineage: readonly Traced[];
  readonly #children = new Map<object, Traced>();

  constructor(sort: Traced['sort'], isPure = false, parent?: Traced, route?: object) {
    this.sort = sort;
    this.isPure = isPure;
    this.parent = parent;
    this.route = route;
    this.lineage = [this, ...(parent?.lineage ?? [])];
  }

  /** The value as another function sees it. There it may stand for an optional argument, or for a number. */
  handedOver(route: object): Traced {
    if (this.lineage.some((each) => each.route === route)) return this;
    const child = this.#children.get(route) ?? new Traced(this.sort, this.isPure, this, route);
    this.#children.set(route, child);
    return child;
  }
}

/** A primitive that JavaScript has computed. */
export const computed = { kind: 'computed' } as const;
/** Anything at all. */
export const unknown = { kind: 'unknown' } as const;
/** `undefined`. */
export const nothing: Literal = { kind: 'literal', value: undefined };
/** The `undefined` of an index that might be past the end of its list. */
export const pastTheEnd: Literal = { kind: 'literal', value: undefined };

/** What is one of these or another. */
export function union(...values: Abstract[]): Abstract {
  const atoms = new Set<Atom>();
  for (const value of values) for (const atom of value) atoms.add(atom);
  return [...atoms];
}

/** The atoms of one kind. */
export function only<Kind extends Atom['kind']>(kind: Kind, value: Abstract): Extract<Atom, { kind: Kind }>[] {
  return value.filter((atom): atom is Extract<Atom, { kind: Kind }> => atom.kind === kind);
}

/** A value without its marks. */
export function unmarked(value: Abstract): Abstract {
  return value.filter(({ kind }) => kind !== 'stale');
}

/** A primitive that is computed from these. */
export function computedFrom(...values: Abstract[]): Abstract {
  return [computed, ...only('stale', union(...values))];
}

/** A value that goes from one function to another by `route`. */
export function handOver(value: Abstract, route: object): Abstract {
  return value.map((atom) => (atom.kind === 'traced' ? atom.handedOver(route) : atom));
}

/** Whether it is `null` or `undefined`. */
export function isNullish(atom: Atom): boolean {
  return atom.kind === 'literal' && (atom.value === undefined || atom.value === null);
}
