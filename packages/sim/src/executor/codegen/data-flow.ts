import type { Instruction, Operand } from '@cu/ptx';
import { namesIn } from '@cu/ptx/internal';
import { getOrInsert } from '../../util/collections.ts';
import type { Named, Register, Scope } from '../symbols/scope.ts';
import type { Routine, Step } from './routine.ts';

/** The opcodes that pass bits along, as the copy of a struct may. */
const MOVES = new Set('mov prmt shf and or bfi bfe selp shfl st'.split(' '));
/** The opcodes whose first operand may be a register that they do not write. */
const NO_RESULT = new Set(['brx', 'nanosleep', 'call']);

/** The opcodes whose unit gives each result its taint, from memory or from the registers of other lanes. */
const MATRIX_UNITS = new Set(['ldmatrix', 'mma', 'movmatrix', 'wgmma']);

/** Whether an instruction's unit sets the taints of its results in the frame. */
export function setsOwnTaints({ opcode, modifiers }: Instruction): boolean {
  return MATRIX_UNITS.has(opcode) || (opcode === 'wmma' && modifiers.includes('mma'));
}

/** What the names in an operand stand for. */
export function meaningsIn(operand: Operand | undefined, scope: Scope): Named[] {
  return (operand ? namesIn(operand) : []).flatMap((name) => scope.find(name) ?? []);
}

/** The registers that an operand names. */
export function registersIn(operand: Operand | undefined, scope: Scope): Register[] {
  return meaningsIn(operand, scope).filter((meaning) => meaning.kind === 'register');
}

/** An instruction's address operand, if it has one. */
export function addressIn({ operands }: Instruction): Extract<Operand, { kind: 'address' }> | undefined {
  return operands.find((operand) => operand.kind === 'address');
}

/** Whether an instruction only passes bits along. Other shifts than by whole bytes are how products are compiled. */
function isMove({ opcode, modifiers, operands: [, , count] }: Instruction): boolean {
  if (opcode === 'shl' || opcode === 'shr') return count?.kind === 'integer' && count.value % 8n === 0n;
  return opcode === 'cvt' ? modifiers.every((modifier) => /^[usb]\d+$/.test(modifier)) : MOVES.has(opcode);
}

function hasResult({ opcode, modifiers, operands: [first] }: Instruction): boolean {
  if (opcode === 'bar' || opcode === 'barrier') return modifiers.includes('red');
  return first?.kind === 'arguments' || (first?.kind !== 'address' && !NO_RESULT.has(opcode));
}

/** What an instruction writes and reads, its guard aside. */
interface Flow {
  readonly results: readonly Register[];
  readonly sources: readonly Register[];
  /** Those of its sources whose taints it passes on, to its results or to memory. */
  readonly passed: readonly Register[];
}

/** Whether an opcode only computes its results from its sources. */
export type IsArithmetic = (opcode: string) => boolean;

function flowOf({ instruction, scope }: Step, isArithmetic: IsArithmetic): Flow {
  const { opcode, operands } = instruction;
  const first = hasResult(instruction) ? 1 : 0;
  const results = first === 1 ? registersIn(operands[0], scope) : [];
  const sources = operands.slice(first).flatMap((operand) => registersIn(operand, scope));
  if (setsOwnTaints(instruction)) {
    const matrices = operands.slice(1).filter(({ kind }) => kind === 'vector' || opcode === 'movmatrix');
    return { results, sources, passed: matrices.flatMap((operand) => registersIn(operand, scope)) };
  }
  if (opcode === 'st' && instruction.modifiers.includes('async')) return { results, sources, passed: [] };
  if (opcode === 'shfl' || opcode === 'st') return { results, sources, passed: registersIn(operands[1], scope) };
  return { results, sources, passed: isArithmetic(opcode) ? sources : [] };
}

/** Any load but that of a kernel's argument or a constant. */
function isTaintSource({ instruction: { opcode, modifiers, operands }, scope }: Step): boolean {
  const address = operands[1];
  if (!/^ldu?$/.test(opcode) || address?.kind !== 'address' || modifiers.includes('const')) return false;
  const base = scope.find(address.base ?? '');
  return base?.kind !== 'variable' || base.space !== 'param';
}

/** Which registers of a routine feed which, wherever in it they do. */
export class DataFlow {
  readonly #flows = new Map<Step, Flow>();
  readonly #tainted = new Set<Register>();
  readonly #computedWith = new Set<Register>();
  readonly #inFlight = new Set<Register>();

  constructor({ steps }: Routine, isArithmetic: IsArithmetic) {
    const forward = new Map<Register, Register[]>();
    const backward = new Map<Register, Register[]>();
    const moves = new Map<Register, Register[]>();
    for (const step of steps) {
      const { opcode, operands } = step.instruction;
      const flow = flowOf(step, isArithmetic);
      this.#flows.set(step, flow);
      const makesTaints = opcode === 'shfl' || isTaintSource(step) || setsOwnTaints(step.instruction);
      if (makesTaints) for (const result of flow.results) this.#tainted.add(result);
      if (opcode === 'wgmma') for (const result of flow.results) this.#inFlight.add(result);
      for (const source of flow.passed) {
        getOrInsert(forward, source, () => []).push(...flow.results);
        if (opcode === 'mov') getOrInsert(moves, source, () => []).push(...flow.results);
        if (!isMove(step.instruction)) this.#computedWith.add(source);
        else for (const result of flow.results) getOrInsert(backward, result, () => []).push(source);
      }
      for (const address of operands.filter(({ kind }) => kind === 'address')) {
        for (const register of registersIn(address, step.scope)) this.#computedWith.add(register);
      }
    }
    spread(this.#tainted, forward);
    spread(this.#computedWith, backward);
    spread(this.#inFlight, moves);
  }

  /** The return that ends each routine is no step of it, and has no flow. */
  of(step: Step): Flow {
    return this.#flows.get(step) ?? { results: [], sources: [], passed: [] };
  }

  /** Whether its value may come from a load or a shuffle. */
  mayBeTainted(register: Register): boolean {
    return this.#tainted.has(register);
  }

  /** Whether it may hold a result of `wgmma`, or a copy of one. */
  mayBeInFlight(register: Register): boolean {
    return this.#inFlight.has(register);
  }

  /** Whether nothing is done with its value but to move it. */
  isOnlyCopied(register: Register): boolean {
    return !this.#computedWith.has(register);
  }
}

/** Adds to a set all that its members reach. */
export function spread<T>(members: Set<T>, edges: ReadonlyMap<T, readonly T[]>): void {
  for (const member of members) for (const next of edges.get(member) ?? []) members.add(next);
}
