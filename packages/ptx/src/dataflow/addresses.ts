// What is known of each integer of a kernel: which parameters it may be an offset from, and by what multiples.

import type { Instruction, Operand, PtxFunction } from '../tree.ts';
import type { Value } from './definitions.ts';

/** One of the parameters in `bases`, if there are any, plus `offset`, plus some multiple of `stride`. */
export interface Sum {
  /** A bit for each parameter. */
  readonly bases: bigint;
  readonly offset: number;
  /** 0 if the offset is exact. */
  readonly stride: number;
}

const unknown: Sum = { bases: 0n, offset: 0, stride: 1 };
const maxExact = 2 ** 40;

/** The greatest common divisor. */
export function gcd(a: number, b: number): number {
  return b === 0 ? Math.abs(a) : gcd(b, a % b);
}

function bounded(sum: Sum): Sum {
  return Math.abs(sum.offset) < maxExact && sum.stride < maxExact ? sum : { ...unknown, bases: sum.bases };
}

/** The sum of two parameters is taken for an offset from both, which proves nothing of either. */
function plus(a: Sum, b: Sum): Sum {
  return bounded({ bases: a.bases | b.bases, offset: a.offset + b.offset, stride: gcd(a.stride, b.stride) });
}

function times(a: Sum, b: Sum): Sum {
  const [x, y] = [a.bases ? unknown : a, b.bases ? unknown : b];
  const stride = gcd(x.stride * y.stride, gcd(x.stride * y.offset, y.stride * x.offset));
  return bounded({ bases: 0n, offset: x.offset * y.offset, stride });
}

function either(a: Sum, b: Sum): Sum {
  return { bases: a.bases | b.bases, offset: a.offset, stride: gcd(gcd(a.stride, b.stride), a.offset - b.offset) };
}

const constant = (offset: number): Sum => bounded({ bases: 0n, offset, stride: 0 });

/** The result of each integer instruction that is followed, from its sources. */
const rules = new Map<string, (a: Sum, b: Sum, c: Sum) => Sum>(
  Object.entries({
    mov: (a: Sum) => a,
    cvta: (a: Sum) => a,
    cvt: (a: Sum) => (a.bases ? unknown : a),
    add: plus,
    sub: (a: Sum, b: Sum) => plus(a, times(b, constant(-1))),
    mul: times,
    mad: (a: Sum, b: Sum, c: Sum) => plus(times(a, b), c),
    shl: (a: Sum, b: Sum) =>
      times(a, b.stride === 0 && b.offset >= 0 && b.offset < 32 ? constant(2 ** b.offset) : unknown),
    selp: either,
  }),
);

function ruleOf({ opcode, modifiers, operands }: Instruction): ReturnType<typeof rules.get> {
  const isPlain = operands.every(({ kind }) => kind === 'name' || kind === 'integer');
  return isPlain && !modifiers.some((each) => /^(b?f\d|hi$|sat$)/.test(each)) ? rules.get(opcode) : undefined;
}

/** Each of the kernel's values as a sum. */
export function sumsOf({ params }: PtxFunction, values: readonly Value[]): Map<Value, Sum> {
  const bits = new Map(params.map(({ name }, index) => [name, 1n << BigInt(index)]));
  const sums = new Map<Value, Sum>();

  /** There is no answer while a source has none yet. */
  function evaluate({ instruction, inputs }: Value): Sum | undefined {
    if (!instruction) {
      const [writers = []] = inputs;
      const known = writers.flatMap((writer) => sums.get(writer) ?? []);
      return writers.length === 0 ? unknown : known.length > 0 ? known.reduce(either) : undefined;
    }
    const { opcode, modifiers, operands } = instruction;
    const [, source] = operands;
    if (opcode === 'ld' && source?.kind === 'address' && /^[bsu]64$/.test(modifiers.at(-1) ?? '')) {
      const bases = source.offset === 0n && bits.get(source.base ?? '');
      if (bases) return { bases, offset: 0, stride: 0 };
    }
    const rule = ruleOf(instruction);
    if (!rule) return unknown;
    const sources = [1, 2, 3].map((index) => sumOf(operands[index], inputs[index]?.[0]));
    return sources.includes(undefined) ? undefined : rule(...(sources as [Sum, Sum, Sum]));
  }

  function sumOf(operand: Operand | undefined, input: Value | undefined): Sum | undefined {
    if (operand?.kind === 'integer') return constant(Number(operand.value));
    return input ? sums.get(input) : unknown;
  }

  // A set visits again what is added after it was deleted. Strides only shrink and bases only grow, so this ends.
  const pending = new Set(values);
  for (const value of pending) {
    pending.delete(value);
    const [old, found] = [sums.get(value), evaluate(value)];
    const sum = old && found ? either(old, found) : found;
    if (!sum || (old?.bases === sum.bases && old.stride === sum.stride)) continue;
    sums.set(value, sum);
    for (const user of value.users) pending.add(user);
  }
  return sums;
}
