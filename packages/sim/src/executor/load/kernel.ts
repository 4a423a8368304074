import type { KernelSignature } from '@cu/ptx';
import { alignUp, WINDOWS } from '../address-space.ts';
import { compileRoutine } from '../compile/compile.ts';
import type { Linker } from '../compile/operation.ts';
import { invalidPtx, unsupported } from '../errors.ts';
import type { Dim3, Execution, Kernel, Launch } from '../interface.ts';
import type { Code } from '../runtime/code.ts';
import { Grid } from '../runtime/grid.ts';
import { SYSTEM_CALLS } from '../runtime/system-calls.ts';
import type { Routine } from './routine.ts';
import type { Callable, MemoryVariable } from './scope.ts';

/** All that a block of an H100 can have. nvcc stops at 48 KiB, but the driver's compiler does not. */
const MAX_STATIC_SHARED_BYTES = 227 << 10;

/** All the functions of a module. */
export interface Functions {
  /** By id. */
  readonly callables: readonly Callable[];
  /** Of those that the module defines. */
  readonly routines: ReadonlyMap<Callable, Routine>;
}

/** A kernel. It has its own copy of each function that it calls, since it decides where shared variables lie. */
export class LoadedKernel implements Kernel, Linker {
  readonly name: string;
  readonly params: KernelSignature['params'];
  readonly paramBytes: number;
  readonly staticSharedBytes: number;
  readonly localBytes: number;
  readonly maxThreads: number | undefined;
  readonly requiredBlock: Dim3 | undefined;
  readonly #entry: Routine;
  readonly #functions: Functions;
  readonly #sharedOffsets = new Map<MemoryVariable, number>();
  readonly #dynamicSharedOffset: number;
  readonly #compiled = new Map<Routine, Code>();
  #code: Code | undefined;

  constructor({ name, params, paramBytes }: KernelSignature, entry: Routine, functions: Functions) {
    this.name = name;
    this.params = params;
    this.paramBytes = paramBytes;
    this.#entry = entry;
    this.#functions = functions;
    this.localBytes = entry.localBytes;
    this.requiredBlock = this.#dimensions('reqntid');
    this.maxThreads = (this.requiredBlock ?? this.#dimensions('maxntid'))?.reduce((a, b) => a * b);

    let end = 0;
    let dynamicAlign = 1;
    for (const variable of new Set(this.#reachable(true).flatMap((routine) => [...routine.sharedVariables]))) {
      const { byteCount, align } = variable.layout;
      if (variable.declaration.linkage === 'extern') dynamicAlign = Math.max(dynamicAlign, align, 16);
      else {
        this.#sharedOffsets.set(variable, alignUp(end, align));
        end = alignUp(end, align) + byteCount;
      }
    }
    if (end > MAX_STATIC_SHARED_BYTES) {
      const problem = `${name} has ${end} bytes of static shared memory, and the most is ${MAX_STATIC_SHARED_BYTES}`;
      throw invalidPtx(entry.declaration.line, problem);
    }
    this.staticSharedBytes = end;
    this.#dynamicSharedOffset = alignUp(end, dynamicAlign);
  }

  // What is called only through a pointer is compiled when it is called: it may well belong to another kernel.
  prepare(): Code {
    if (!this.#code) for (const routine of this.#reachable(false)) this.#compile(routine);
    this.#code ??= this.#compile(this.#entry);
    return this.#code;
  }

  start(launch: Launch): Execution {
    const { name, staticSharedBytes } = this;
    const dynamicSharedOffset = this.#dynamicSharedOffset;
    return new Grid({ name, code: this.prepare(), staticSharedBytes, dynamicSharedOffset }, launch);
  }

  sharedOffset(variable: MemoryVariable): number {
    return this.#sharedOffsets.get(variable) ?? this.#dynamicSharedOffset;
  }

  codeOf(callable: Callable, line: number): Code {
    const routine = this.#functions.routines.get(callable);
    const code = routine ? this.#compile(routine) : SYSTEM_CALLS.get(callable.declaration.name);
    if (!code) throw unsupported(this.name, line, `the function ${callable.declaration.name}`);
    return code;
  }

  functionAt(lo: number, hi: number): Callable | undefined {
    const callable = hi === WINDOWS.code ? this.#functions.callables[lo] : undefined;
    return callable?.addressIsTaken && callable.declaration.kind === 'func' ? callable : undefined;
  }

  #compile(routine: Routine): Code {
    const code = this.#compiled.get(routine) ?? compileRoutine(routine, this);
    this.#compiled.set(routine, code);
    return code;
  }

  #reachable(throughPointers: boolean): Routine[] {
    const { callables, routines } = this.#functions;
    const found = new Set([this.#entry]);
    const add = (callable: Callable) => {
      const routine = routines.get(callable);
      if (routine?.declaration.kind === 'func') found.add(routine);
    };
    for (const { callees, callsIndirectly } of found) {
      callees.forEach(add);
      if (throughPointers && callsIndirectly) callables.filter((each) => each.addressIsTaken).forEach(add);
    }
    return [...found];
  }

  #dimensions(name: string): Dim3 | undefined {
    const directive = this.#entry.declaration.directives.find(
      (each) => each.kind === 'directive' && each.name === name,
    );
    if (!directive) return undefined;
    const [x = 1, y = 1, z = 1] = directive.values.map(Number);
    return [x, y, z];
  }
}
