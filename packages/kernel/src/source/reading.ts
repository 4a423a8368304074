// The state of one reading of a user's function: an abstract interpretation, which runs none of the user's code.

import type { CallExpression, Node } from 'acorn';
import {
  type Abstract,
  type Atom,
  type Cell,
  type Compound,
  only,
  type Site,
  type Stale,
  Traced,
  union,
  unknown,
  unmarked,
} from './abstract.ts';
import { Mistakes } from './mistakes.ts';
import type { Scope } from './scope.ts';
import type { FunctionNode } from './syntax.ts';

/** Thrown for code that cannot be followed. Nothing is then concluded from the source. */
export class Unreadable extends Error {}

/** An assignment. */
export interface Write extends Site {
  /** `=`, `+=`, `++` and so on, or `push`. */
  readonly operator: string;
  /** Whether the assignment works its value out, and does not just name it. */
  readonly isWorkedOut?: boolean;
  /** Whether it does so with a call of `@cu/kernel`. */
  readonly isNewlyTraced?: boolean;
}

/** How a function is called, beside its arguments. */
export interface CallOptions {
  readonly self?: Abstract;
  /** What any further arguments are, after a spread list of unknown length. */
  readonly more?: Abstract;
  /** The call as it is written, if it is. */
  readonly node?: CallExpression;
  /** Whether the arguments are always of these kinds, as when `@cu/kernel` is the caller. */
  readonly hasFixedArguments?: boolean;
  /** Whether the caller drops the result of every function that it is given, or tests it. */
  readonly result?: 'dropped' | 'tested';
  /** Whether the caller is code that is not read, which may also run an async function or a generator. */
  readonly isFromUnreadCode?: boolean;
}

/** A call of a function whose meaning is known, and so is not read. */
export interface Call extends CallOptions {
  readonly node: CallExpression;
  readonly args: readonly Abstract[];
  readonly scope: Scope;
}

/** Reads a call of a function whose meaning is known. */
export type Model = (call: Call) => Abstract;

/** Reads a call of each function that `callee` might be. */
type CallReader = (callee: Abstract, args: readonly Abstract[], scope: Scope, how: CallOptions) => Abstract;

/** A branch or loop of the kernel that is being read, and what it assigns outside itself. */
interface DeviceBody {
  readonly firstSerial: number;
  readonly branchDepth: number;
  readonly writes: Map<Cell, { readonly before: Abstract; readonly all: Write[]; last: Abstract }>;
}

/** These bound the time that a reading takes. Steps are counted, not timed, so a busy machine gives the same verdict. */
const [maxSteps, maxPasses, maxAtoms] = [25_000, 8, 64];

/** One abstract interpretation of a user's function, with its budget of work. */
export class Reading {
  /** The interpreter's one point of recursion: an expression, a getter or a model reads a function's body through it. */
  readonly call: CallReader;
  readonly mistakes = new Mistakes();
  /** The functions that are being read, outermost first. */
  readonly stack: FunctionNode[] = [];
  /** The atom of each primitive and each object that was there before the trace. */
  readonly atoms = new Map<unknown, Atom>();
  /** The functions whose source has been counted as work. */
  readonly parsed = new Set<object>();
  /** Counts of what has been read: calls of `@cu/kernel`, and anything that does more than give a result. */
  kernelCalls = 0;
  effects = 0;
  /** How many `try` statements are around the code, which may make a value just to see whether that throws. */
  tryDepth = 0;
  /** Whether the runtime has not told what some free name stands for, so that helpers may have been left unread. */
  hasUnresolvedNames = false;
  /** The stretch of straight-line code that is being read. */
  region: object = {};
  #branchDepth = 0;
  #mayHaveReturned = false;
  #serial = 1;
  #escapedSerial = 0;
  #steps = 0;
  #oldestChanged = Infinity;
  readonly #bodies: DeviceBody[] = [];
  readonly #results = new Map<Node, Map<string, Traced>>();

  constructor(call: CallReader) {
    this.call = call;
  }

  /** Whether so much has been read that further helpers are better left unread. */
  get isLong(): boolean {
    return this.#steps > maxSteps / 2;
  }

  /** Counts work, in units of about one node of syntax. */
  step(count = 1): void {
    this.#steps += count;
    if (this.#steps > maxSteps) throw new Unreadable();
  }

  /** Notes that the kernel is given `value`. No caller can leave out a parameter that it is given in any case. */
  require([atom, ...others]: Abstract): void {
    if (atom?.kind !== 'traced' || others.length > 0 || this.#branchDepth > 0 || this.#mayHaveReturned) return;
    for (const each of atom.lineage) each.mayBeLeftOut = false;
  }

  /** Notes a `return`, which may skip what is read after it. */
  noteReturn(): void {
    this.#mayHaveReturned ||= this.#branchDepth > 0;
  }

  cell(value: Abstract): Cell {
    this.step();
    return { value, serial: this.#serial++, region: this.region };
  }

  /** A new object, or with `items` a new list. */
  compound(owner: FunctionNode | undefined, items?: readonly Abstract[]): Compound {
    const cells = new Map(items?.map((item, index) => [`${index}`, this.cell(item)]));
    return { kind: 'compound', owner, isList: Boolean(items), length: items?.length, cells, rest: this.cell([]) };
  }

  /** A new list of any length. */
  listOf(owner: FunctionNode, element: Abstract): Compound {
    return { kind: 'compound', owner, isList: true, cells: new Map(), rest: this.cell(element) };
  }

  /** The traced result of the call at `node`, which is the same atom each time that it is read. */
  resultAt(node: Node, sort: Traced['sort'], isPure: boolean): Traced {
    const bySort = this.#results.get(node) ?? new Map<string, Traced>();
    const result = bySort.get(sort) ?? new Traced(sort, isPure);
    this.#results.set(node, bySort.set(sort, result));
    return result;
  }

  /** Reads the body of a function. */
  inRegion<R>(read: () => R): R {
    const outer = this.region;
    this.region = {};
    const result = read();
    this.region = outer;
    return result;
  }

  /** Reads code that JavaScript may skip. */
  maybe<R>(read: () => R): R {
    this.#branchDepth++;
    const result = this.inRegion(read);
    this.#branchDepth--;
    return result;
  }

  /** Reads code that JavaScript may run any number of times, until no variable outside it gains a new kind of value. */
  repeatedly(read: () => void): void {
    const firstSerial = this.#serial;
    let oldest = this.#oldestChanged;
    for (let pass = 0; pass === 0 || this.#oldestChanged < firstSerial; pass++) {
      if (pass === maxPasses) throw new Unreadable();
      this.#oldestChanged = Infinity;
      this.maybe(read);
      oldest = Math.min(oldest, this.#oldestChanged);
    }
    this.#oldestChanged = oldest;
  }

  /** Reads a function that unread code may call at any time, so that no later assignment undoes what it assigns. */
  atAnyTime(read: () => void): void {
    const outer = this.#escapedSerial;
    this.#escapedSerial = this.#serial;
    this.repeatedly(read);
    this.#escapedSerial = outer;
  }

  /** Adds to what a cell may hold. */
  widen(cell: Cell, value: Abstract): void {
    const kinds = new Set(cell.value.map(({ kind }) => kind));
    if (unmarked(value).some(({ kind }) => !kinds.has(kind))) {
      this.#oldestChanged = Math.min(this.#oldestChanged, cell.serial);
    }
    const all = union(unmarked(cell.value), value);
    if (all.length <= maxAtoms) cell.value = all;
    else {
      this.mistakes.use(only('traced', all));
      cell.value = [unknown];
    }
  }

  /** Carries out an assignment. Unless `isExact`, the cell stands for several places, of which one is assigned. */
  assign(cell: Cell, value: Abstract, write: Write, isExact = true): void {
    this.effects++;
    const body = this.#bodies.at(-1);
    if (body && cell.serial < body.firstSerial && !this.#isHarmless(body, cell, write, isExact)) {
      const record = body.writes.get(cell) ?? { before: cell.value, all: [], last: value };
      record.all.push(write);
      record.last = value;
      body.writes.set(cell, record);
    }
    if (cell.serial < this.#escapedSerial) cell.region = undefined;
    if (isExact && cell.region === this.region) cell.value = value;
    else this.widen(cell, value);
  }

  /** Reads the body of a `when`, `range` or `loopWhile`, and marks what it leaves in variables outside it as stale. */
  onDevice(call: string, functions: Abstract, read: () => void): void {
    const body: DeviceBody = { firstSerial: this.#serial, branchDepth: this.#branchDepth, writes: new Map() };
    this.#bodies.push(body);
    read();
    const marks = staleMarks(call, functions, body);
    if (call !== 'when' && marks.length > 0) {
      // The device goes round again, and expects what the last round assigned.
      for (const [cell, mark] of marks) cell.value = union(cell.value, [mark]);
      read();
    }
    this.#bodies.pop();
    for (const [cell, mark] of marks) {
      // The trace itself refuses a later use of a value that was made inside, and knows better whether there is one.
      const isMadeInside = (mark.write as Write).isNewlyTraced;
      cell.value = isMadeInside ? unmarked(cell.value) : union(cell.value, [mark]);
    }
  }

  /** Whether an assignment fills a cache on first use, or puts a new value in a place that cannot be told. */
  #isHarmless(body: DeviceBody, cell: Cell, { isWorkedOut, operator }: Write, isExact: boolean): boolean {
    if (!isWorkedOut || operator === 'push') return false;
    const isFirstUse = this.#branchDepth > body.branchDepth && cell.value.some(({ kind }) => kind === 'literal');
    return !isExact || isFirstUse;
  }
}

function overlaps(value: Abstract, other: Abstract): boolean {
  const originOf = (atom: Atom): Atom | undefined => (atom.kind === 'traced' ? atom.lineage.at(-1) : atom);
  return value.some((atom) => other.map(originOf).includes(originOf(atom)));
}

function staleMarks(call: string, functions: Abstract, { writes }: DeviceBody): [Cell, Stale][] {
  const bodies = only('closure', functions);
  return [...writes].flatMap(([cell, { before, all, last }]): [Cell, Stale][] => {
    const has = (operators: RegExp): boolean => all.some(({ operator }) => operators.test(operator));
    const isPutBack =
      all.at(-1)?.operator === '=' && all.some(({ node }) => node !== all[0]?.node) && overlaps(last, before);
    const isRestored =
      last === before || isPutBack || (has(/^(\+|push)/) && has(/^(-|pop)/)) || (has(/^\*/) && has(/^\//));
    const write = all[0] as Write;
    // A helper from elsewhere keeps state of its own on purpose, as an allocator does.
    const isForeign = bodies.length > 0 && bodies.every(({ scope }) => scope.source !== write.scope.source);
    if (isRestored || isForeign) return [];
    const isInside = bodies.length === 0 || bodies.some(({ node }) => write.scope.isWithin(node));
    return [[cell, { kind: 'stale', write, call, helper: isInside ? undefined : write.scope.frame.node }]];
  });
}
