// The state of a tile kernel while it is traced.

import { invalid } from '@cu/base';
import { asElementFunction, asUserCode, type Trace, type TraceScope, traceError, tracing } from '../../emit/trace.ts';
import type { Value } from '../../language/value.ts';
import { mayBeRepeated } from './checks.ts';
import type { Plan } from './plan.ts';
import { markRole, type Role } from './roles.ts';
import type { Survey } from './survey.ts';

/** A count or an index. */
export type Count = Value<'uint32'>;

/** Gives a user's function the checks of its source. */
type Check = <F extends (...args: never[]) => unknown>(subject: string, fn: F) => F;

/** How many loops a scope is in. That of `tile.forEach` counts. */
export const loopDepthOf = (scope?: TraceScope): number =>
  scope ? Number(scope.kind === 'loop') + loopDepthOf(scope.parent) : 0;

const programs = new WeakMap<Trace, TileProgram>();

/** One tracing of a tile kernel: for its survey, or by its plan. */
export class TileProgram {
  readonly trace: Trace;
  readonly survey: Survey;
  /** While there is none, the survey is being made. */
  readonly plan: Plan | undefined;
  /** What the consumers do before they end. */
  readonly atExit: (() => void)[] = [];
  /** How many of the survey's loads have been traced. */
  loadCount = 0;
  isInForEach = false;
  /** With an odd count of rows of tiles, the second block of a pair has to repeat the first one's, and stores nothing. */
  hasOwnTile: Value<'bool'> | undefined;
  readonly #root: TraceScope;
  readonly #parts = new Map<unknown, unknown>();
  readonly #check: Check | undefined;
  #role: Role = 'uniform';
  #callback: string | undefined;

  constructor(survey: Survey, plan: Plan | undefined, check: Check | undefined) {
    this.trace = tracing('tileKernel');
    this.survey = survey;
    this.plan = plan;
    this.#check = check;
    this.#root = this.trace.scope;
    programs.set(this.trace, this);
  }

  /** The one that is being traced, for an operation on whole tiles. */
  static current(call: string): TileProgram {
    const program = programs.get(tracing(call));
    if (!program) throw traceError(`${call} was used outside a tile kernel.`, 'Make the kernel with tileKernel().');
    if (program.#callback === undefined) return program;
    throw traceError(
      `${call} was used in the function of ${program.#callback}, which works on single elements.`,
      'Make the tile before, and give it to tile.map() with the others.',
    );
  }

  /** Gives what `body` emits to a role. What is made for `setup` can be used anywhere. */
  as<R>(role: Role, body: () => R): R {
    const { trace } = this;
    const [outerRole, outerScope, locating] = [this.#role, trace.scope, trace.locating];
    this.#role = role;
    markRole(trace, role);
    // One operation on tiles is hundreds of instructions, which all have the same place in the user's source.
    trace.locating &&= role === 'uniform' ? 'each' : 'calls';
    trace.locate();
    if (role === 'setup') trace.scope = this.#root;
    try {
      return body();
    } finally {
      trace.scope = outerScope;
      trace.locating = locating;
      this.#role = outerRole;
      markRole(trace, outerRole);
    }
  }

  /** The kernel's one result of `make`, whose code runs as the kernel starts. */
  part<R>(make: (program: TileProgram) => R): R {
    if (!this.#parts.has(make))
      this.#parts.set(
        make,
        this.as('setup', () => make(this)),
      );
    return this.#parts.get(make) as R;
  }

  /** What `call` was given for a function of elements. */
  functionFor<F extends (...args: never[]) => unknown>(call: string, fn: F): F {
    if (typeof fn !== 'function') throw invalid(call, 'a function', fn);
    if (this.#check) return this.#check(`The function of ${call} in ${this.trace.name}`, fn);
    return this.trace.locating ? (((...args) => asUserCode(() => fn(...args))) as F) : fn;
  }

  /** Notes a read of a single element. */
  noteElementRead(array: number): void {
    this.survey.read.add(array);
    if (this.#role !== 'consumer') this.survey.readAhead.add(array);
  }

  /** Runs code that calls a user's function of elements for `call`. If it `isRepeated`, several threads make each call. */
  onElements<R>(call: string, isRepeated: boolean, body: () => R): R {
    this.#callback = call;
    try {
      const [result, lines] = this.trace.withLines(() => asElementFunction(body));
      if (!isRepeated || lines.every(mayBeRepeated)) return result;
      throw traceError(
        `The function of ${call} writes to memory, but several threads would each make the same call of it.`,
        'That is so in a reduction, and in a tile of one row or one column.',
        "Write with array.store(), map a wider tile, or set a flag with { order: 'relaxed' }.",
      );
    } finally {
      this.#callback = undefined;
    }
  }
}
