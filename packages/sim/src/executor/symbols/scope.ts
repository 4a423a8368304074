import type { PtxFunction, TargetList, Variable } from '@cu/ptx';
import type { VariableLayout } from '@cu/ptx/internal';
import { invalidPtx } from '../errors.ts';

/** A register. The object is its identity, since nested scopes reuse names. */
export interface Register {
  readonly kind: 'register';
  readonly declaration: Variable;
  readonly bits: number;
}

/** A variable in memory. */
export interface MemoryVariable {
  readonly kind: 'variable';
  readonly declaration: Variable;
  readonly layout: VariableLayout;
  /** `param` is a kernel's parameter. Those of functions and calls are `local`. */
  readonly space: 'global' | 'shared' | 'local' | 'param';
  /** A device address, or an offset in the frame or the parameters. Each kernel places shared variables for itself. */
  address: number;
}

/** A run of bytes in a frame's local memory, or in shared memory. */
export interface Slot {
  readonly offset: number;
  readonly byteCount: number;
}

/** A place in a function's code. */
export interface Label {
  readonly kind: 'label';
  /** Debug information adds many labels that nothing jumps to. */
  isTarget: boolean;
}

/** A function, by its definition if the module has one. */
export interface Callable {
  readonly kind: 'function';
  declaration: PtxFunction;
  /** The low word of its address. */
  readonly id: number;
  addressIsTaken: boolean;
}

/** What a name can stand for. */
export type Named = Register | MemoryVariable | Label | Callable | TargetList | { readonly kind: 'callprototype' };

/** The names of a module, a function or a `{ }` block. */
export class Scope {
  readonly #names = new Map<string, Named>();
  /** Runs such as `%r<9000>`, whose registers are made only when they are named. */
  readonly #runs = new Map<string, Register>();

  constructor(readonly parent?: Scope) {}

  /** Adds a name, which must be new to this scope. */
  declare(name: string, line: number, meaning: Named): void {
    const isRun = meaning.kind === 'register' && meaning.declaration.count !== undefined;
    const names = isRun ? this.#runs : this.#names;
    if (names.has(name)) throw invalidPtx(line, `${name} is declared twice`);
    (names as Map<string, Named>).set(name, meaning);
  }

  /** What a name stands for, here or further out. */
  find(name: string): Named | undefined {
    return this.#names.get(name) ?? this.#findInRun(name) ?? this.parent?.find(name);
  }

  #findInRun(name: string): Register | undefined {
    if (this.#runs.size === 0) return undefined;
    for (let digits = 1; digits < Math.min(name.length, 16); digits++) {
      const index = Number(name.slice(-digits));
      if (Number.isNaN(index)) break;
      const run = this.#runs.get(name.slice(0, -digits));
      if (!run || index >= (run.declaration.count ?? 0) || `${run.declaration.name}${index}` !== name) continue;
      const register = { ...run };
      this.#names.set(name, register);
      return register;
    }
    return undefined;
  }
}
