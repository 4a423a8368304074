// A kernel's function runs once, and each call that it makes adds to the text of the trace in progress.

import { isGeneratorObject } from 'node:util/types';
import { type CudaError, cudaError, singleton } from '@cu/base';
import { baselinePtx, laterPtx } from '@cu/ptx/internal';
import {
  type Arch,
  baseline,
  meets,
  nameOf,
  type Requirement,
  stricter,
  type Target,
  targetOf,
} from './architectures.ts';
import { currentPosition, locOf } from './line-info.ts';
import { type Line, linesFor, mapLine } from './listing.ts';
import type { RegisterType } from './types.ts';

/** The body of a kernel, a branch or a loop. What is made in one can be used only while it is open. */
export interface TraceScope {
  readonly trace: Trace;
  readonly kind: 'kernel' | 'branch' | 'loop';
  readonly parent: TraceScope | undefined;
  /** For a loop, the labels to jump to. */
  readonly labels?: { readonly next: string; readonly end: string };
  isOpen: boolean;
}

const prefixes: Readonly<Record<RegisterType, string>> = {
  pred: '%p',
  b16: '%h',
  b32: '%r',
  b64: '%rd',
  f32: '%f',
  f64: '%fd',
};

const typesByPrefix = new Map(Object.entries(prefixes).map(([type, prefix]) => [prefix, type as RegisterType]));

/** What has the form of a name from `register` or from `symbol`, with its stem. */
const madeName = /([%$][a-z]+)\d+\b/g;

/** The most memory that a kernel can declare in each space. */
export const maxDeclaredBytes = { shared: 48 << 10, local: 512 << 10 };

/** Past this, a loop in JavaScript has almost surely been meant for the device. */
const maxInstructions = 1_000_000;

/** Finding a position takes several times as long as tracing an instruction, so after this many only some get their own. */
const maxPositions = 2000;
/** The instructions that can fault, or that a finding can name. */
const mayBeBlamed = /^(@|ld\.(?!param)|st\.(?!param)|atom|red|cp\.|su|tex|bar|mbarrier|shfl|vote|call|trap)/;

/** Shared with other copies of the package, since a user's function may be traced into a kernel of `@cu/array`. */
const progress = singleton('kernelTrace', (): { current: Trace | undefined } => ({ current: undefined }));

/** The PTX of one kernel, as far as it has been traced. */
export class Trace {
  readonly name: string;
  /** What it is traced for. Code that goes into kernels for any architecture has none. */
  readonly arch: Arch | undefined;
  /** Whether the code has asked for that, and so may be right for no other. */
  hasAsked = false;
  /** What its instructions need of a device, and the version of PTX that has them. */
  needs = baseline;
  ptxVersion = baselinePtx;
  /** The architectures from which on some of its lines differ. */
  readonly steps = new Set<Arch>();
  scope: TraceScope = { trace: this, kind: 'kernel', parent: undefined, isOpen: true };
  /** What goes before the kernel, by name: the functions that it calls, and their tables. */
  readonly prelude = new Map<string, string>();
  /** Whether a function of single elements is being traced, after which the thread has more to do. */
  isInElementFunction = false;
  /** Whether it does nothing to memory until the kernel before it has ended, however early it starts. */
  waitsForEarlierWork = false;
  /** Whether instructions get their places in the user's source: each by itself, only at `locate`, or not at all. */
  locating: 'each' | 'calls' | undefined;
  /** How many places it has. */
  positionCount = 0;
  /** How many threads its blocks have, if it runs with only one size. */
  blockThreads: number | undefined;
  /** The names of shared memory that several calls use in turn, by what it is for. */
  readonly scratch = new Map<string, string>();
  /** How much memory it has declared in each space. */
  readonly declaredBytes = { shared: 0, local: 0 };
  /** For each register with a narrow integer that has been wrapped, the one that had it before. Their low bits are equal. */
  readonly unwrapped = new Map<string, string>();
  readonly #mayLocate: boolean;
  readonly #registerCounts = new Map<RegisterType, number>();
  readonly #declarations: string[] = [];
  readonly #lines: Line[] = [];
  readonly #symbols = new Set<string>();

  /** A trace whose code will never run needs no line information. */
  constructor(name: string, arch?: Arch, { hasLineInfo = true } = {}) {
    this.#mayLocate = hasLineInfo;
    this.name = name;
    this.arch = arch;
  }

  /** Runs `body` with this as the trace in progress. */
  run(body: () => unknown): void {
    const outer = progress.current;
    progress.current = this;
    try {
      checkSynchronous('kernel', body());
    } finally {
      progress.current = outer;
      this.scope.isOpen = false;
    }
  }

  /** The statements of the kernel, as an architecture gets them. */
  statements(arch: Arch = baseline.arch): string {
    const registers = Array.from(this.#registerCounts, ([type, count]) => `.reg .${type} ${prefixes[type]}<${count}>;`);
    return `  ${linesFor(arch, this.#lines, [...registers, ...this.#declarations])
      .concat('ret;')
      .join('\n  ')}`;
  }

  /** Whether the code has asked for its target, and also needs another. */
  get isForOtherTarget(): boolean {
    return this.hasAsked && !meets(this.arch as Arch, this.needs);
  }

  /** Tells the code what it is traced for. */
  askTarget(): Target {
    if (this.arch === undefined) {
      throw traceError(
        'target cannot be used in an operation on arrays, whose function is traced once for all devices.',
        'Choose by device.computeCapability before making the operation, or write a kernel().',
      );
    }
    this.hasAsked = true;
    this.#checkTarget();
    return targetOf(this.arch);
  }

  /** Adds to what the kernel needs of a device. */
  require(requirement: Requirement): void {
    this.needs = combined(this.name, this.needs, requirement);
    this.#checkTarget();
  }

  /** Notes that an instruction came with this version of PTX. */
  requirePtx(version: string): void {
    this.ptxVersion = laterPtx(this.ptxVersion, version);
  }

  /**
   * Traces two ways to the same effect: one for any device, and a better one that takes its place from `since` on. If they
   * have a result, the last instruction of `newer` must make it.
   */
  byArchitecture<R extends { readonly register: string } | undefined>(
    usual: () => R,
    newer: () => R,
    since: Arch = 80,
  ): R {
    const first = this.#lines.length;
    const result = usual();
    const usualLines = this.#lines.splice(first);
    const other = newer();
    const lines = this.#lines.splice(first);
    if (result && other) lines.push((lines.pop() as string).replace(other.register, result.register));
    this.steps.add(since);
    this.#append({ since, usual: usualLines, newer: lines });
    return result;
  }

  /** Runs `body` in a new scope. */
  nest(call: string, scope: Pick<TraceScope, 'kind' | 'labels'>, body: () => unknown): void {
    const parent = this.scope;
    this.scope = { ...scope, trace: this, parent, isOpen: true };
    try {
      checkSynchronous(call, body());
    } finally {
      this.scope.isOpen = false;
      this.scope = parent;
    }
  }

  /** A new register. */
  register(type: RegisterType): string {
    const index = this.#registerCounts.get(type) ?? 0;
    this.#registerCounts.set(type, index + 1);
    return prefixes[type] + index;
  }

  /** A new name for a label or for memory. No kernel has such a name. */
  symbol(stem: string): string {
    const name = `$${stem}${this.#symbols.size}`;
    this.#symbols.add(name);
    return name;
  }

  /** Adds a declaration to the top of the kernel. */
  declare(text: string): void {
    this.#declarations.push(`${text};`);
  }

  /** Adds an instruction. */
  emit(opcode: string, ...operands: string[]): void {
    if (this.locating === 'each' && (this.positionCount < maxPositions || mayBeBlamed.test(opcode))) this.locate();
    this.#append(operands.length > 0 ? `${opcode} ${operands.join(', ')};` : `${opcode};`);
  }

  /** Gives the lines that follow the position of the user's call, if they come from one. */
  locate(): void {
    const position = this.locating && this.#mayLocate ? currentPosition() : undefined;
    if (!position) return;
    this.positionCount++;
    this.#lines.push(locOf(position));
  }

  /**
   * Adds all of a trace that has ended, with new names for its labels, its memory and its registers, apart from those
   * that `bindings` replace. Returns what renames its text.
   */
  splice(other: Trace, bindings: Iterable<readonly [theirs: string, ours: string]>): (text: string) => string {
    const names = new Map(bindings);
    const newName = (name: string, stem: string): string => {
      const type = typesByPrefix.get(stem);
      if (type) return this.register(type);
      return other.#symbols.has(name) ? this.symbol(stem.slice(1)) : name;
    };
    const rename = (text: string): string =>
      text.replace(madeName, (name, stem) => {
        if (!names.has(name)) names.set(name, newName(name, stem));
        return names.get(name) as string;
      });
    for (const space of ['shared', 'local'] as const) {
      this.declaredBytes[space] += other.declaredBytes[space];
      if (this.declaredBytes[space] <= maxDeclaredBytes[space]) continue;
      throw traceError(
        `${other.name} declares ${other.declaredBytes[space]} bytes of ${space} memory, and ${this.name} has no room for them.`,
        `A kernel has ${maxDeclaredBytes[space]} bytes, and takes a copy for each element that a thread works on. Declare less.`,
      );
    }
    for (const [name, text] of other.prelude) this.prelude.set(name, text);
    for (const declaration of other.#declarations) this.#declarations.push(rename(declaration));
    for (const line of other.#lines) this.#append(mapLine(line, rename));
    this.positionCount += other.positionCount;
    for (const step of other.steps) this.steps.add(step);
    this.require(other.needs);
    this.requirePtx(other.ptxVersion);
    return rename;
  }

  /** Takes out all the lines so far, as its architecture gets them, for the caller to add again in another order. */
  takeLines(): string[] {
    return linesFor(this.arch ?? baseline.arch, this.#lines.splice(0));
  }

  /** Runs `body`, and gives its result and the lines that it has added. */
  withLines<R>(body: () => R): [result: R, lines: string[]] {
    const first = this.#lines.length;
    const result = body();
    return [result, linesFor(this.arch ?? baseline.arch, this.#lines.slice(first))];
  }

  /** Puts what `body` emits in braces, which keep the names that it declares to themselves. */
  enclose<R>(body: () => R): R {
    this.#lines.push('{');
    const result = body();
    this.#lines.push('}');
    return result;
  }

  /** Adds PTX as it stands. */
  verbatim(text: string): void {
    for (const line of text.split('\n')) if (line.trim()) this.#append(line.trim());
  }

  /** Throws if `call` would end a thread that has more to do. */
  checkMayExit(call: string): void {
    if (!this.isInElementFunction) return;
    throw traceError(
      `${call} cannot be used in an operation on arrays or tiles, whose threads have more to do.`,
      'Set a variable() in each branch, and return that.',
    );
  }

  /** Puts a label here. */
  place(label: string): void {
    this.#lines.push(`${label}:`);
  }

  /** Code that has been told of one architecture must not go on as if it were for another. */
  #checkTarget(): void {
    if (this.isForOtherTarget)
      throw traceError(`${this.name} needs ${nameOf(this.needs)}, and is traced for sm_${this.arch}.`);
  }

  #append(line: Line): void {
    if (this.#lines.push(line) <= maxInstructions + this.positionCount) return;
    throw traceError(
      `${this.name} has more than ${maxInstructions} instructions.`,
      'A JavaScript loop is unrolled as it is traced. For a loop on the device, use range() or loopWhile().',
    );
  }
}

/** The error for something that cannot be traced. */
export function traceError(...lines: string[]): CudaError {
  return cudaError('CU_INVALID_TRACE', ...lines);
}

/** What the kernel `name` needs if it needs both of these. */
export function combined(name: string, a: Requirement, b: Requirement): Requirement {
  const both = stricter(a, b);
  if (both) return both;
  throw traceError(
    `No device can run ${name}: ${a.by} needs ${nameOf(a)}, and ${b.by} needs ${nameOf(b)}.`,
    'An architecture with an "a" stands for that one alone. Choose between the two with target().arch.',
  );
}

/** The trace in progress, which `call` needs. */
export function tracing(call: string): Trace {
  if (progress.current) return progress.current;
  throw traceError(
    `${call} was used outside a kernel.`,
    'Use it in the function that is given to kernel(), or in one that this calls. That function runs once, and synchronously.',
  );
}

/** Throws unless something that was made in `scope` can be used here. */
export function checkInScope(call: string, what: string, scope: TraceScope): void {
  const { trace, kind, isOpen } = scope;
  if (trace !== progress.current) {
    throw traceError(
      `${call} was given ${what} of the kernel ${trace.name}, outside that kernel.`,
      'A traced value stands for a register. To get a result out, store it through a pointer.',
    );
  }
  if (isOpen) return;
  throw traceError(
    `${call} was given ${what} that was made inside a ${kind} which has ended.`,
    `Make a variable() before the ${kind}, and set it inside.`,
  );
}

/** Runs a function of the elements of an array or a tile, which must not end its thread. */
export function asElementFunction<R>(fn: () => R): R {
  const trace = tracing('kernel');
  const { isInElementFunction } = trace;
  trace.isInElementFunction = true;
  try {
    return fn();
  } finally {
    trace.isInElementFunction = isInElementFunction;
  }
}

/** Runs a user's function, whose instructions get line information. Those of the library's own code cost nothing more. */
export function asUserCode<R>(fn: () => R): R {
  const trace = tracing('kernel');
  const { locating } = trace;
  trace.locating = 'each';
  try {
    return fn();
  } finally {
    trace.locating = locating;
  }
}

function checkSynchronous(call: string, result: unknown): void {
  if (isGeneratorObject(result))
    throw traceError(`${call} was given a generator function, whose body would never run.`);
  if (!(result instanceof Promise)) return;
  // What is left of it will run outside the trace, and fail for the reason that is given here.
  result.catch(() => {});
  throw traceError(`${call} was given an async function.`, 'A kernel is traced synchronously: await before it.');
}
