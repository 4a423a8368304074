import type { Instruction, Operand } from '@cu/ptx';
import { getOrInsert } from '../../util/collections.ts';
import type { Callable, Named, Scope } from '../symbols/scope.ts';
import { addressIn, DataFlow, type IsArithmetic, meaningsIn, registersIn, spread } from './data-flow.ts';
import { globalStoresOf } from './global-stores.ts';
import type { Routine, Step } from './routine.ts';

/** What becomes of a value: nothing, it is only data, or it may decide a branch or an address. */
export type Use = 'none' | 'data' | 'steers';

/** A register, a `.param` variable, or the memory that an address operand names. */
type Holder = Named | string;

/** Calls are followed this deep, which bounds the recursion here. */
const MAX_CALL_DEPTH = 64;

function placeOf(instruction: Instruction): string {
  const address = addressIn(instruction);
  return `${address?.base}+${address?.offset}`;
}

const isParam = (meaning: Named): boolean => meaning.kind === 'variable' && meaning.declaration.space === 'param';

/** The `.param` variable that a load or a store names. */
function paramOf({ instruction, scope }: Step): Named | undefined {
  return meaningsIn(addressIn(instruction), scope).find(isParam);
}

function partsOfCall({ instruction: { operands }, scope }: Step) {
  const at = operands[0]?.kind === 'arguments' ? 1 : 0;
  const list = operands[at + 1];
  return {
    results: meaningsIn(operands[at - 1], scope),
    target: meaningsIn(operands[at], scope)[0],
    args: (list?.kind === 'arguments' ? list.elements : []).map((element) => meaningsIn(element, scope)),
  };
}

/** Where the values of one routine go, whoever calls it. */
class Uses {
  readonly steering = new Set<Holder>();
  readonly used = new Set<Holder>();
  /** Those that its result is made from. */
  readonly returned: Set<Holder>;
  readonly params: readonly Named[];
  /** Whether its result may come from memory. Only then does it matter what a caller does with that. */
  readonly returnsRead: boolean;
  readonly #inputs = new Map<Holder, Holder[]>();
  readonly #read: Holder[] = [];

  constructor(
    routine: Routine,
    readonly flow: DataFlow,
    usesOf: (callee: Callable) => Uses | undefined,
  ) {
    const { steps, declaration, scope } = routine;
    this.params = declaration.params.map(({ name }) => scope.find(name) as Named);
    this.returned = new Set(declaration.results.map(({ name }) => scope.find(name) as Named));

    const isFollowed = followedStoresOf(routine, flow);
    for (const step of steps) {
      const predicate = step.instruction.guard && step.scope.find(step.instruction.guard.name);
      if (predicate) this.steering.add(predicate);
      if (step.instruction.opcode === 'call') this.#addCall(step, usesOf);
      else this.#add(step, isFollowed);
    }
    for (const set of [this.steering, this.used, this.returned]) spread(set, this.#inputs);
    this.returnsRead = this.#read.some((holder) => this.returned.has(holder));
  }

  #feed(targets: readonly Holder[], sources: readonly Holder[]): void {
    for (const target of targets) getOrInsert(this.#inputs, target, () => []).push(...sources);
  }

  #add(step: Step, isFollowed: (store: Step) => boolean): void {
    const { instruction, scope } = step;
    const { opcode, modifiers, operands } = instruction;
    const { results, sources, passed } = this.flow.of(step);
    const isAtomic = opcode === 'atom' || opcode === 'red';
    const param = opcode === 'ld' || opcode === 'st' ? paramOf(step) : undefined;
    let followed = passed;
    if (param) {
      if (opcode === 'st') this.#feed([param], passed);
      else this.#feed(results, [param]);
    } else if (opcode === 'st') {
      if (isFollowed(step)) this.#feed([placeOf(instruction)], passed);
      else followed = [];
    } else if (isAtomic && !modifiers.includes('cas')) {
      followed = registersIn(operands[opcode === 'atom' ? 2 : 1], scope);
    } else this.#feed(results, opcode === 'ld' ? [placeOf(instruction)] : passed);

    if (!param && (isAtomic || opcode === 'ld' || opcode === 'st')) {
      this.#read.push(...results);
      for (const stored of followed) this.used.add(stored);
    }
    for (const source of sources) if (!followed.includes(source)) this.steering.add(source);
    // A parameter whose address is taken is read in ways that cannot be followed.
    if (opcode === 'mov' || opcode === 'cvta') {
      for (const escaped of meaningsIn(operands[1], scope).filter(isParam)) this.steering.add(escaped);
    }
  }

  #addCall(step: Step, usesOf: (callee: Callable) => Uses | undefined): void {
    const { results, target, args } = partsOfCall(step);
    const callee = target?.kind === 'function' ? usesOf(target) : undefined;
    if (target) this.steering.add(target);
    if (callee?.returnsRead) this.#read.push(...results);
    for (const [index, holders] of args.entries()) {
      const param = callee?.params[index] as Named;
      if (callee?.returned.has(param)) this.#feed(results, holders);
      for (const holder of holders) {
        if (!callee || callee.steering.has(param)) this.steering.add(holder);
        else if (callee.used.has(param)) this.used.add(holder);
      }
    }
  }
}

/** Tells the stores whose values stay data: those to global memory, and updates of a place that the routine has loaded. */
function followedStoresOf(routine: Routine, flow: DataFlow): (store: Step) => boolean {
  const mayReachStack = routine.declaration.kind === 'func' || routine.localBytes > 0;
  const loads = routine.steps.filter(({ instruction }) => instruction.opcode === 'ld');
  const loaded = new Set(loads.map(({ instruction }) => placeOf(instruction)));
  const isGlobal = globalStoresOf(routine, flow);
  return (store) => {
    const has = (...names: string[]) => names.some((name) => store.instruction.modifiers.includes(name));
    const isUpdate = loaded.has(placeOf(store.instruction)) && (has('volatile', 'shared') || !mayReachStack);
    return isUpdate || isGlobal(store);
  };
}

/**
 * Which values of a routine may decide a branch or an address. A load of one is a poll, and any other load is of data.
 * A value that leaves for a vote, the stack or a call through a pointer is taken to steer, since it cannot be followed.
 */
export class Steering {
  readonly #uses: Uses;
  /** What the caller does with the routine's result, where that matters. With `-G`, even `atomicExch` is a call. */
  readonly resultUse: Use;

  constructor(uses: Uses, resultUse: Use) {
    this.#uses = uses;
    this.resultUse = uses.returnsRead ? resultUse : 'steers';
  }

  get flow(): DataFlow {
    return this.#uses.flow;
  }

  /** The most that becomes of any value that these operands name. */
  useOf(operands: readonly Operand[], scope: Scope): Use {
    const { steering, used, returned } = this.#uses;
    const holders = operands.flatMap((operand) => meaningsIn(operand, scope));
    const isIn = (set: ReadonlySet<Holder>): boolean => holders.some((holder) => set.has(holder));
    const byCaller = isIn(returned) ? this.resultUse : 'none';
    if (byCaller === 'steers' || isIn(steering)) return 'steers';
    return isIn(used) ? 'data' : byCaller;
  }
}

/** Finds the `Steering` of a kernel, and of the functions that it calls. */
export class SteeringAnalysis {
  /** A function that is being analysed has no value yet, so what a recursive call is given steers. */
  readonly #functions = new Map<Routine, Uses | undefined>();

  constructor(
    readonly routineOf: (callable: Callable) => Routine | undefined,
    readonly isArithmetic: IsArithmetic,
  ) {}

  /** For a routine whose caller makes this use of its result. */
  of(routine: Routine, resultUse: Use): Steering {
    return new Steering(this.#functions.get(routine) ?? this.#analyse(routine, 0), resultUse);
  }

  #analyse(routine: Routine, depth: number): Uses {
    this.#functions.set(routine, undefined);
    const uses = new Uses(routine, new DataFlow(routine, this.isArithmetic), (callable) => {
      const callee = this.routineOf(callable);
      if (!callee || depth === MAX_CALL_DEPTH) return undefined;
      return this.#functions.has(callee) ? this.#functions.get(callee) : this.#analyse(callee, depth + 1);
    });
    if (routine.declaration.kind === 'func') this.#functions.set(routine, uses);
    return uses;
  }
}
