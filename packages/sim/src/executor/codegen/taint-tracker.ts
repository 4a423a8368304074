import type { Operand } from '@cu/ptx';
import type { Sanitizer } from '../checks/sanitizer.ts';
import type { Thread } from '../runtime/thread.ts';
import type { Register } from '../symbols/scope.ts';
import { type DataFlow, registersIn, setsOwnTaints } from './data-flow.ts';
import type { Step } from './routine.ts';
import type { Steering } from './steering.ts';
import type { Writer } from './writer.ts';

/** The word of a register that holds its taint, after those of the longest vector. */
const TAINT = 8;

function confirm(thread: Thread, taint: number): void {
  (thread.block.grid.sanitizer as Sanitizer).taints.confirm(thread, taint);
}

/** Writes the code that carries taints from register to register, and confirms them where a value is used. */
export class TaintTracker {
  /** The taints that the instruction's row has given its results. */
  readonly #given = new Map<Register, string>();

  constructor(
    readonly flow: DataFlow,
    readonly steering: Steering,
    readonly code: Writer,
  ) {}

  /** An expression for the taint of a register, which is 0 if it has none. */
  of(register: Register | undefined): string {
    return register && this.flow.mayBeTainted(register) ? this.code.read(register, TAINT) : '0';
  }

  /** Where a register's taint is in the frame, or -1 if it can have none. */
  slotOf(register: Register | undefined): number {
    return register && this.flow.mayBeTainted(register) ? this.code.slotOf(register, TAINT) : -1;
  }

  /** Has a result of this instruction get the taint that an expression gives. */
  give(register: Register, taint: string): void {
    const earlier = this.#given.get(register);
    this.#given.set(register, this.code.temporary(earlier ? `(${taint})||${earlier}` : taint));
  }

  /** The condition of a guard, which is a use of its predicate. */
  guard(predicate: Register | undefined, condition: string): string {
    const taint = this.of(predicate);
    return taint === '0' ? condition : `(${taint}!==0&&${this.code.bind(confirm)}(T,${taint}),${condition})`;
  }

  /** Emits an instruction, with what it does to taints. */
  around(step: Step, emitBody: () => void): void {
    const { results, sources, passed } = this.flow.of(step);
    for (const source of new Set(sources)) {
      const taint = this.of(source);
      if (taint === '0' || passed.includes(source)) continue;
      this.code.emit(`if(${taint}!==0)${this.code.bind(confirm)}(T,${taint});`);
    }
    const tainted = setsOwnTaints(step.instruction) ? [] : results.filter((result) => this.flow.mayBeTainted(result));
    // A shuffle's taint comes from another lane. Any other is worked out first, since a result may replace a source.
    const isLocal = tainted.length > 0 && step.instruction.opcode !== 'shfl';
    const expression = isLocal ? this.#inherited(step, passed) : '0';
    const inherited = expression === '0' ? '0' : this.code.temporary(expression);
    this.#given.clear();
    emitBody();
    for (const result of tainted) this.code.write(result, TAINT, this.#given.get(result) ?? inherited);
  }

  #inherited({ instruction, scope }: Step, passed: readonly Register[]): string {
    const { opcode, modifiers, operands } = instruction;
    const either = (...taints: string[]) => taints.filter((taint) => taint !== '0').join('||') || '0';
    const all = either(...passed.map((source) => this.of(source)));
    if (all === '0') return all;
    const registerAt = (index: number) => registersIn(operands[index], scope)[0];
    const taintAt = (index: number) => this.of(registerAt(index));
    /** The condition that a predicate operand is surely this. */
    const surely = (index: number, isTrue: boolean) => {
      const register = registerAt(index);
      const isNegated = (operands[index] as Operand | undefined)?.kind === 'not';
      if (!register) return 'false';
      return `${taintAt(index)}===0&&${this.code.read(register, 0)}${isTrue === isNegated ? '===' : '!=='}0`;
    };

    // These are how a compiler discards what it has loaded in case it is needed.
    if (opcode === 'selp') return `${surely(3, true)}?${taintAt(1)}:${surely(3, false)}?${taintAt(2)}:${all}`;
    if ((opcode === 'and' || opcode === 'or') && modifiers.includes('pred')) {
      return `${surely(1, opcode === 'or')}||${surely(2, opcode === 'or')}?0:${all}`;
    }
    if (opcode === 'and' && !modifiers.includes('b64')) return `${surely(1, false)}||${surely(2, false)}?0:${all}`;
    const joining = opcode === 'setp' && modifiers.find((modifier) => modifier === 'and' || modifier === 'or');
    return joining ? `${surely(3, joining === 'or')}?0:${all}` : all;
  }
}
