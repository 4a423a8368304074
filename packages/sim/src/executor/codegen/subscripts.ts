// Most addresses are `argument + index * size`. Knowing that, an access needs only to test its 32-bit index against a
// range, and the 64-bit arithmetic that would form the address need not run.

import type { Operand } from '@cu/ptx';
import { getOrInsert } from '../../util/collections.ts';
import type { Label, Register, Scope } from '../symbols/scope.ts';
import { registersIn, spread } from './data-flow.ts';
import type { Routine, Step } from './routine.ts';

/** With this, and with constants of 32 bits, a double holds the distance from the argument exactly. */
const MAX_SCALE = 1 << 16;

/** A 32-bit register, extended to 64 bits and multiplied. */
interface Index {
  readonly register: Register;
  readonly isSigned: boolean;
  readonly scale: number;
}

/** A 64-bit value that is the sum of these. */
interface Sum {
  /** The offset of a kernel's argument among all of them. */
  readonly argument?: number;
  readonly index?: Index;
  readonly constant: number;
}

/** An address that is relative to a kernel's argument. */
export interface Subscript extends Sum {
  readonly argument: number;
}

/** What registers are known to hold. */
type Known = Map<Register, Sum>;

/** The loads and stores of a kernel that have subscripts, and the instructions that serve only those. */
export class Subscripts {
  readonly #subscripts = new Map<Step, Subscript>();
  /** The instructions whose results are known sums. */
  readonly #sums = new Map<Step, Register>();
  readonly #needed = new Set<Register>();
  /** What holds on every way to a label that has been seen. Only plain arguments are followed that far. */
  readonly #atLabel = new Map<Label, Known>();

  constructor({ body, steps, declaration }: Routine) {
    if (declaration.kind !== 'entry' || steps.some(({ instruction }) => instruction.opcode === 'brx')) return;
    while (!this.#trace(body));
    this.#findNeeded(steps);
  }

  /** The subscript of a load or a store, if it has one. */
  of(step: Step): Subscript | undefined {
    return this.#subscripts.get(step);
  }

  /** Whether nothing reads an instruction's result, since subscripts stand for it. */
  isFolded(step: Step): boolean {
    const result = this.#sums.get(step);
    return result !== undefined && !this.#needed.has(result);
  }

  /** Returns false if a jump back has disproved what was assumed at its label. */
  #trace(body: Routine['body']): boolean {
    this.#subscripts.clear();
    this.#sums.clear();
    const passed = new Set<Label>();
    const indexes = new Set<Register>();
    let known: Known = new Map();
    let holds = true;
    for (const each of body) {
      if (each.kind === 'label') {
        if (!each.isTarget) continue;
        this.#arrive(each, known);
        known = new Map(this.#atLabel.get(each));
        passed.add(each);
        continue;
      }
      const { instruction, scope } = each;
      const [first] = instruction.operands;
      const target = instruction.opcode === 'bra' && first?.kind === 'name' ? scope.find(first.name) : undefined;
      if (target?.kind === 'label' && this.#arrive(target, known) && passed.has(target)) holds = false;

      const address = known.get(baseOf(each) as Register);
      if (address?.argument !== undefined) this.#subscripts.set(each, address as Subscript);
      const result = instruction.guard ? undefined : scalar(first, scope, 64);
      const sum = result && sumOf(each, known);
      for (const written of first?.kind === 'address' ? [] : registersIn(first, scope)) {
        known.delete(written);
        if (!indexes.delete(written)) continue;
        for (const [register, { index }] of known) if (index?.register === written) known.delete(register);
      }
      if (!sum) continue;
      known.set(result, sum);
      this.#sums.set(each, result);
      if (sum.index) indexes.add(sum.index.register);
    }
    return holds;
  }

  /** Notes one more way to a label, and says whether less is known there than before. */
  #arrive(label: Label, known: Known): boolean {
    const isPlain = (sum: Sum | undefined) => sum?.argument !== undefined && !sum.index && sum.constant === 0;
    const there = getOrInsert(this.#atLabel, label, () => new Map([...known].filter(([, sum]) => isPlain(sum))));
    const { size } = there;
    for (const [register, { argument }] of there) {
      const here = known.get(register);
      if (!isPlain(here) || here?.argument !== argument) there.delete(register);
    }
    return there.size < size;
  }

  #findNeeded(steps: readonly Step[]): void {
    const sourcesOf = new Map<Register, Register[]>();
    for (const step of steps) {
      const { operands } = step.instruction;
      const read = this.#subscripts.has(step) ? operands.filter(({ kind }) => kind !== 'address') : operands;
      const registers = read.flatMap((operand) => registersIn(operand, step.scope));
      const result = this.#sums.get(step);
      if (result) getOrInsert(sourcesOf, result, () => []).push(...registers);
      else for (const register of registers) this.#needed.add(register);
    }
    spread(this.#needed, sourcesOf);
  }
}

/** The register that an operand is, if it is a whole one of this width. */
function scalar(operand: Operand | undefined, scope: Scope, bits: number): Register | undefined {
  const found = operand?.kind === 'name' && !operand.component ? scope.find(operand.name) : undefined;
  return found?.kind === 'register' && found.bits === bits && found.declaration.vectorLength === 1 ? found : undefined;
}

/** The register in the address of a plain load or store that may be of global memory. */
function baseOf({ instruction: { opcode, modifiers, operands }, scope }: Step): Register | undefined {
  if (!/^(ldu?|st)$/.test(opcode) || modifiers.some((each) => /^(shared|local|param|async|bulk)/.test(each))) return;
  const address = operands[opcode === 'st' ? 0 : 1];
  return address?.kind === 'address' ? registersIn(address, scope)[0] : undefined;
}

/** The result of an instruction, if that is a sum. */
function sumOf({ instruction: { opcode, modifiers, operands }, scope }: Step, known: Known): Sum | undefined {
  const [, a, b, c] = operands;
  const literal = (operand: Operand | undefined) =>
    operand?.kind === 'integer' && operand.value === BigInt.asIntN(32, operand.value) ? Number(operand.value) : NaN;
  const wide = (operand: Operand | undefined) =>
    operand?.kind === 'integer' ? { constant: literal(operand) } : known.get(scalar(operand, scope, 64) as Register);
  const extended = (): Sum | undefined => {
    const register = scalar(a, scope, 32);
    return register && { index: { register, isSigned: modifiers.at(-1) === 's32', scale: 1 }, constant: 0 };
  };
  const spelling = [opcode, ...modifiers].join('.');
  if (/^ld\.param\.[usb]64$/.test(spelling)) return argumentAt(a, scope);
  if (/^(mov\.[usb]64|cvta(\.to)?\.global\.u64)$/.test(spelling)) return plus(wide(a), { constant: 0 });
  if (/^add\.[us]64$/.test(spelling)) return plus(wide(a), wide(b));
  if (/^cvt\.(s64\.s32|u64\.u32)$/.test(spelling)) return operands.length === 2 ? extended() : undefined;
  if (/^mul\.wide\.[us]32$/.test(spelling)) return times(extended(), literal(b));
  if (/^mad\.wide\.[us]32$/.test(spelling)) return plus(times(extended(), literal(b)), wide(c));
  return spelling === 'shl.b64' ? times(wide(a), 2 ** literal(b)) : undefined;
}

function argumentAt(address: Operand | undefined, scope: Scope): Sum | undefined {
  if (address?.kind !== 'address' || address.rest.length > 0) return undefined;
  const variable = scope.find(address.base ?? '');
  if (variable?.kind !== 'variable' || variable.space !== 'param') return undefined;
  const offset = Number(address.offset);
  const argument = variable.address + offset;
  const isSafe = offset >= 0 && offset + 8 <= variable.layout.byteCount && argument % 8 === 0;
  return isSafe ? { argument, constant: 0 } : undefined;
}

function plus(a: Sum | undefined, b: Sum | undefined): Sum | undefined {
  if (!a || !b || (a.index && b.index) || (a.argument !== undefined && b.argument !== undefined)) return undefined;
  const constant = a.constant + b.constant;
  if (constant !== (constant | 0)) return undefined;
  return { argument: a.argument ?? b.argument, index: a.index ?? b.index, constant };
}

function times(sum: Sum | undefined, factor: number): Sum | undefined {
  if (!sum?.index || sum.argument !== undefined || sum.constant !== 0) return undefined;
  const scale = sum.index.scale * factor;
  return factor >= 1 && scale <= MAX_SCALE ? { index: { ...sum.index, scale }, constant: 0 } : undefined;
}
