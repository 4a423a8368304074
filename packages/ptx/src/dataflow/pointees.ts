// What a kernel's code proves that its pointers point to. PTX declares a pointer as an integer, but its loads and its
// arithmetic have types. Any doubt about a pointer leaves it unproved.

import type { Instruction, PtxFunction } from '../tree.ts';
import { gcd, type Sum, sumsOf } from './addresses.ts';
import { type Value, valuesOf } from './definitions.ts';

/** A floating-point type of PTX. */
export type FloatType = 'f16' | 'bf16' | 'f32' | 'f64';

/** The kernel takes all the memory that a parameter points to for an array of `type`. */
export interface Pointee {
  readonly type: FloatType;
  /** Whether it does arithmetic on the elements. If not, it only moves them one by one. */
  readonly isComputed: boolean;
}

/** A load, a store or an atomic operation. */
interface Access extends Pointee {
  readonly address: Sum;
  readonly byteCount: number;
  readonly isVector: boolean;
}

const arithmetic = new Set(
  'add sub mul fma mad div rcp sqrt rsqrt neg abs min max sin cos lg2 ex2 tanh setp cvt'.split(' '),
);
const accessors = new Set(['ld', 'ldu', 'st', 'atom', 'red']);
/** These take a pointer and neither use it for an element nor pass it on. */
const addressOnly = new Set(['setp', 'isspacep', 'prefetch', 'prefetchu']);
/** How many copies from register to register a number is followed through. */
const maxMoves = 4;

const typesOf = ({ modifiers }: Instruction): string[] => modifiers.filter((each) => /^(b|s|u|f|bf|tf|e)\d/.test(each));
const bytesOf = (type: string): number => (Number(/\d+/.exec(type)) / 8) * (type.endsWith('x2') ? 2 : 1);
const floatOf = (type: string): FloatType | undefined => /^(b?f16|f32|f64)(x2)?$/.exec(type)?.[1] as FloatType;

/** For each parameter of a kernel, what it points to, where the code proves that. */
export function pointeesOf(kernel: PtxFunction): (Pointee | undefined)[] {
  const values = valuesOf(kernel);
  const sums = sumsOf(kernel, values);
  const accesses = new Map<bigint, Access[]>();
  let unproved = 0n;
  for (const value of values) {
    const { instruction, inputs } = value;
    if (!instruction || addressOnly.has(instruction.opcode)) continue;
    const kept = sums.get(value)?.bases ?? 0n;
    for (const [index, list] of inputs.entries()) {
      for (const sum of list.map((input) => sums.get(input))) {
        if (!sum?.bases) continue;
        const operand = instruction.operands[index];
        const access =
          operand?.kind === 'address' && accessOf(value, { ...sum, offset: sum.offset + Number(operand.offset) });
        if (!access) unproved |= sum.bases & ~kept;
        else if (!accesses.get(sum.bases)?.push(access)) accesses.set(sum.bases, [access]);
      }
    }
  }

  return kernel.params.map((_, index) => {
    const bit = 1n << BigInt(index);
    const own = accesses.get(bit);
    if (!own || unproved & bit) return undefined;
    const [{ type }] = own as [Access];
    const agrees = [...accesses].every(([bases, list]) => !(bases & bit) || list.every((each) => each.type === type));
    const isComputed = own.some((access) => access.isComputed);
    // Vectors are how memory of any type is copied quickly.
    const isCopy = !isComputed && own.some((access) => access.isVector);
    return agrees && !isCopy && isArray(own) ? { type, isComputed } : undefined;
  });
}

/** The access that an instruction makes, if it is one to floats. */
function accessOf(value: Value, address: Sum): Access | undefined {
  const instruction = value.instruction as Instruction;
  const { opcode, modifiers } = instruction;
  const [written] = typesOf(instruction);
  if (!accessors.has(opcode) || !written) return undefined;

  const isLoad = opcode.startsWith('ld');
  const used = isLoad ? typesTaken(value) : opcode === 'st' ? (value.inputs[1] ?? []).flatMap(typesGiven) : [written];
  const types = new Set([...used, ...(/^[bsu]\d/.test(written) ? [] : [written])].map(floatOf));
  const [type] = types;
  if (!type || types.size > 1 || used.some((each) => bytesOf(each) !== bytesOf(written))) return undefined;
  const length = Number(modifiers.find((each) => /^v\d$/.test(each))?.slice(1) ?? 1);
  return { type, isComputed: used.length > 0, address, byteCount: length * bytesOf(written), isVector: length > 1 };
}

/** The types as which arithmetic takes a value. Packing it with others takes it as bits. */
function typesTaken(value: Value, movesLeft = maxMoves): string[] {
  return value.users.flatMap((user) => {
    const { instruction } = user;
    if (instruction?.opcode !== 'mov') return arithmeticType(instruction, -1);
    return isPacking(instruction) ? ['b0'] : movesLeft > 0 ? typesTaken(user, movesLeft - 1) : [];
  });
}

/** The type as which arithmetic has made a value, if it has. */
function typesGiven(value: Value): string[] {
  let source: Value | undefined = value;
  for (let moves = 0; source?.instruction?.opcode === 'mov' && moves < maxMoves; moves++) {
    if (isPacking(source.instruction)) return ['b0'];
    source = source.inputs[1]?.[0];
  }
  return arithmeticType(source?.instruction, 0);
}

/** A conversion names the type of its result first, and that of its source last. */
function arithmeticType(instruction: Instruction | undefined, side: 0 | -1): string[] {
  if (!instruction || !arithmetic.has(instruction.opcode)) return [];
  const types = typesOf(instruction);
  return types.length === 1 || instruction.opcode === 'cvt' ? [types.at(side) ?? 'b0'] : [];
}

function isPacking({ operands }: Instruction): boolean {
  return operands.some(({ kind }) => kind === 'vector');
}

/** Whether the accesses start at the pointer and leave no gap, where a struct could have a field of another type. */
function isArray(accesses: readonly Access[]): boolean {
  const stride = accesses.reduce((common, { address }) => gcd(common, address.stride), 0);
  const elementBytes = bytesOf((accesses[0] as Access).type);
  if (stride % elementBytes !== 0 || accesses.every(({ address }) => address.offset > 0)) return false;
  const spans = accesses
    .map(
      ({ address: { offset }, byteCount }) =>
        [stride ? ((offset % stride) + stride) % stride : offset, byteCount] as const,
    )
    .sort(([a], [b]) => a - b);
  let end = 0;
  for (const [start, byteCount] of spans) {
    if (start > end) return false;
    end = Math.max(end, start + byteCount);
  }
  return end >= stride;
}
