import type { Instruction } from '@cu/ptx';
import { type KernelSignature, shortName } from '@cu/ptx/internal';
import { getOrInsert } from '../../util/collections.ts';
import { WINDOWS } from '../address-space.ts';
import { SYSTEM_CALLS } from '../builtins/system-calls.ts';
import { Sites } from '../checks/sites.ts';
import { trackInFlight } from '../codegen/in-flight.ts';
import { type Linker, named, Operation } from '../codegen/operation.ts';
import type { Routine, Step } from '../codegen/routine.ts';
import { type Steering, SteeringAnalysis, type Use } from '../codegen/steering.ts';
import { Subscripts } from '../codegen/subscripts.ts';
import { TaintTracker } from '../codegen/taint-tracker.ts';
import { PRED } from '../codegen/types.ts';
import { Writer } from '../codegen/writer.ts';
import { invalidPtx, unsupported } from '../errors.ts';
import { receiveRegisterParams } from '../instructions/calls.ts';
import { findRow, isArithmetic } from '../instructions/table.ts';
import type { Execution, Kernel, Launch } from '../interface.ts';
import type { Code, CompiledKernel } from '../runtime/code.ts';
import { Grid } from '../runtime/grid.ts';
import type { Callable } from '../symbols/scope.ts';
import { SharedLayout } from '../symbols/shared-layout.ts';
import type { SourceFinder } from '../symbols/sources.ts';
import type { Routines } from './routines.ts';

/** All that a block of an H100 can have. nvcc stops at 48 KiB, but the driver's compiler does not. */
const MAX_STATIC_SHARED_BYTES = 227 << 10;

/** What the kernels of a module have in common. */
interface Parent {
  readonly routines: Routines;
  readonly checks: boolean;
  readonly sourceAt: SourceFinder;
}

/** A kernel. It has its own copy of each function that it calls, since it decides where shared variables lie. */
export class LoadedKernel implements Linker {
  readonly name: string;
  readonly checks: boolean;
  readonly shared: SharedLayout;
  readonly #attributes: Omit<Kernel, 'prepare' | 'start'>;
  readonly #entry: Routine;
  readonly #parent: Parent;
  readonly #compiled = new Map<Routine, Map<Use, Code>>();
  readonly #analysis: SteeringAnalysis;

  constructor(signature: KernelSignature, entry: Routine, parent: Parent) {
    const { name } = signature;
    this.name = name;
    this.#entry = entry;
    this.#parent = parent;
    this.checks = parent.checks;
    this.#analysis = new SteeringAnalysis((callable) => parent.routines.of(callable), isArithmetic);

    const [width, height = 1, depth = 1] = entry.directive('reqnctapercluster') ?? [];
    const requiredCluster = width === undefined ? undefined : ([width, height, depth] as const);

    const reachable = this.#reachable(true);
    const variables = new Set(reachable.flatMap((routine) => [...routine.sharedVariables]));
    const hasReserved = reachable.some((routine) => routine.usesReservedShared);
    const swizzles = reachable.some((routine) => routine.swizzles);
    this.shared = new SharedLayout(variables, parent.checks, hasReserved, swizzles);
    const [staticSharedBytes, { localBytes, maxThreads }] = [this.shared.staticBytes, entry];
    this.#attributes = { ...signature, staticSharedBytes, localBytes, maxThreads, requiredCluster };
    if (staticSharedBytes > MAX_STATIC_SHARED_BYTES) {
      const problem = `${name} has ${staticSharedBytes} bytes of static shared memory`;
      throw invalidPtx(entry.declaration.line, `${problem}, and the most is ${MAX_STATIC_SHARED_BYTES}`);
    }
  }

  /** The kernel for one more load of its module: the same code, and nothing that the checks have learned. */
  instantiate(): Kernel {
    let ready: CompiledKernel | undefined;
    const prepare = (): CompiledKernel => (ready ??= this.#prepare());
    const start = (launch: Launch): Execution => new Grid(prepare(), launch);
    return { ...this.#attributes, prepare, start };
  }

  codeOf(callable: Callable, line: number, use?: Use): Code {
    const routine = this.#parent.routines.of(callable);
    const code = routine ? this.#compile(routine, use) : SYSTEM_CALLS.get(callable.declaration.name);
    if (!code) throw unsupported(this.name, line, `the function ${callable.declaration.name}`);
    return code;
  }

  functionAt(lo: number, hi: number): Callable | undefined {
    const callable = hi === WINDOWS.code ? this.#parent.routines.callables[lo] : undefined;
    return callable?.addressIsTaken && callable.declaration.kind === 'func' ? callable : undefined;
  }

  // What is called only through a pointer is compiled when it is called: it may well belong to another kernel.
  #prepare(): CompiledKernel {
    for (const routine of this.#reachable(false)) this.#compile(routine);
    const { name, shared } = this;
    const code = this.#compile(this.#entry);
    return { name: () => shortName(name), code, shared, sites: new Sites(), sourceAt: this.#parent.sourceAt };
  }

  #compile(routine: Routine, use: Use = 'steers'): Code {
    const variants = getOrInsert(this.#compiled, routine, () => new Map<Use, Code>());
    return getOrInsert(variants, use, () => {
      const steering = this.checks ? this.#analysis.of(routine, use) : undefined;
      return getOrInsert(variants, steering?.resultUse ?? use, () => compileRoutine(routine, this, steering));
    });
  }

  #reachable(throughPointers: boolean): Routine[] {
    const { routines } = this.#parent;
    const found = new Set([this.#entry]);
    const add = (callable: Callable) => {
      const routine = routines.of(callable);
      if (routine?.declaration.kind === 'func') found.add(routine);
    };
    for (const { callees, callsIndirectly } of found) {
      callees.forEach(add);
      if (throughPointers && callsIndirectly) routines.addressed.forEach(add);
    }
    return [...found];
  }
}

/** Turns one function into JavaScript. */
function compileRoutine(routine: Routine, linker: Linker, steering: Steering | undefined): Code {
  const code = new Writer();
  const taints = steering && new TaintTracker(steering.flow, steering, code);
  const subscripts = new Subscripts(routine);
  const { line } = routine.declaration;
  const ret: Instruction = { kind: 'instruction', line, guard: undefined, opcode: 'ret', modifiers: [], operands: [] };
  // Control may run off the end of a body, which is to return.
  const end: Step = { kind: 'step', instruction: ret, scope: routine.scope };

  receiveRegisterParams(new Operation(end, routine, linker, code, taints));
  for (const each of [...routine.body, end]) {
    if (each.kind === 'step') {
      const op = new Operation(each, routine, linker, code, taints, subscripts.of(each));
      compileInstruction(each, op, subscripts.isFolded(each));
    } else if (each.isTarget) code.place(each);
  }
  const isWhole = routine.declaration.kind === 'entry' && routine.callees.size === 0 && !routine.callsIndirectly;
  return code.finish(routine.frame, isWhole);
}

/** A folded instruction computes nothing, but is counted, and passes on taints. */
function compileInstruction(step: Step, op: Operation, isFolded: boolean): void {
  const { guard } = op.instruction;
  const { row, type } = findRow(op.instruction) ?? op.unsupported();
  if (row.variant) op.flag(row.variant);
  if (row.types.length > 0) op.modifiers.splice(op.modifiers.lastIndexOf(type.name), 1);
  const { taints } = op;
  const condition = ({ name, negated }: NonNullable<typeof guard>) => {
    const test = `${op.word(named(name), PRED)}${negated ? '===' : '!=='}0`;
    return taints?.guard(op.register(named(name)), test) ?? test;
  };
  const emit = () => (isFolded ? op.ignore(/./) : row.emit(op, type));
  const emitChecked = (tracker: TaintTracker) => () => {
    trackInFlight(step, tracker.flow, op.code);
    tracker.around(step, emit);
  };
  op.code.instruction(op.instruction.line, guard && (() => condition(guard)), taints ? emitChecked(taints) : emit);
  if (op.modifiers.length > 0) op.unsupported();
}
