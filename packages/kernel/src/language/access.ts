// Loads, stores and atomics at an address, as PTX.

import { checkOptions, invalid } from '@cu/base';
import { statement } from '../emit/instruction.ts';
import { type ValueType, valueTypes } from '../emit/types.ts';
import { type AnyValue, instruction, type Value } from './value.ts';
import { braced, fresh, fromWords, toWords } from './words.ts';

/** Where memory is: on the device, in a block, in one thread, or among a launch's arguments. */
export type Space = 'global' | 'shared' | 'local' | 'param';

/** A register, and a constant count of bytes after the address in it. */
export interface Address {
  readonly space: Space;
  readonly base: AnyValue;
  readonly byteOffset: number;
}

/** How an access is ordered with those of other threads, as in C++. Atomics are `relaxed` unless told otherwise. */
export interface OrderOptions<Order extends string> {
  readonly order?: Order;
}

/** How to load. */
export interface LoadOptions extends OrderOptions<'relaxed' | 'acquire'> {
  /** A hint: nothing writes the memory during the launch, or it will not be read again soon. */
  readonly cache?: 'readOnly' | 'streaming';
}

/** How to store. */
export interface StoreOptions extends OrderOptions<'relaxed' | 'release'> {
  /** A hint: the memory will not be read again soon. */
  readonly cache?: 'streaming';
}

/** How to order an atomic operation. */
export type AtomicOptions = OrderOptions<'relaxed' | 'acquire' | 'release' | 'acquireRelease'>;

const orders = {
  ld: { relaxed: 'relaxed', acquire: 'acquire' },
  st: { relaxed: 'relaxed', release: 'release' },
  atom: { relaxed: 'relaxed', acquire: 'acquire', release: 'release', acquireRelease: 'acq_rel' },
};
const caches = { ld: { readOnly: 'nc', streaming: 'cs' }, st: { streaming: 'cs' }, atom: {} };

const maxVectorBytes = 16;

/** Loads `count` values of `type` with as few instructions as can be. */
export function load(call: string, at: Address, type: ValueType, count: number, options?: LoadOptions): AnyValue[] {
  const opcode = opcodeOf(call, 'ld', at.space, options);
  const { bytes, memory } = valueTypes[type];
  if (count === 1 && type !== 'bool') return [instruction(type, `${opcode}.${memory}`, textOf(at, 0))];
  const words = pieces(call, bytes * count).flatMap(({ byteOffset, suffix, wordCount }) => {
    const piece = fresh('uint32', wordCount);
    statement(`${opcode}.${suffix}`, operandOf(piece), textOf(at, byteOffset));
    return piece;
  });
  return fromWords(type, words, count);
}

/** Stores values of one type with as few instructions as can be. */
export function store(call: string, at: Address, values: readonly Value[], options?: StoreOptions): void {
  const opcode = opcodeOf(call, 'st', at.space, options);
  const first = values[0] as Value;
  const { bytes, memory } = valueTypes[first.type];
  if (values.length === 1 && first.type !== 'bool') {
    statement(`${opcode}.${memory}`, textOf(at, 0), first);
    return;
  }
  const words = toWords(values);
  for (const { byteOffset, suffix, wordCount } of pieces(call, bytes * values.length)) {
    statement(`${opcode}.${suffix}`, textOf(at, byteOffset), operandOf(words.splice(0, wordCount)));
  }
}

/** A load, a store or an atomic, with its order and its space. */
export function opcodeOf(
  call: string,
  kind: keyof typeof orders,
  space: Space,
  options: { readonly order?: string; readonly cache?: string } | undefined,
): string {
  checkOptions(call, options, kind === 'atom' ? ['order'] : ['order', 'cache']);
  const order = qualifier(call, 'order', orders[kind], options?.order);
  const cache = qualifier(call, 'cache', caches[kind], options?.cache);
  if (order && cache) throw invalid(call, 'an order or a cache hint, not both', options);
  if (space === 'local') return `${kind}.local`;
  if (order) return `${kind}${order}.${space === 'shared' ? 'cta' : 'gpu'}.${space}`;
  return `${kind}.${space}${space === 'global' ? cache : ''}`;
}

function qualifier(call: string, option: string, table: Record<string, string>, name: string | undefined): string {
  if (name === undefined) return '';
  if (Object.hasOwn(table, name)) return `.${table[name]}`;
  throw invalid(call, `${Object.keys(table).join(' or ')} for "${option}"`, name);
}

function pieces(call: string, byteCount: number): { byteOffset: number; suffix: string; wordCount: number }[] {
  const size = Math.min(byteCount, maxVectorBytes);
  if (!Number.isInteger(Math.log2(size)) || byteCount % size !== 0) {
    throw invalid(call, `elements of 1, 2, 4 or 8 bytes in all, or of a multiple of ${maxVectorBytes}`, byteCount);
  }
  const suffix = size <= 4 ? `u${8 * size}` : `v${size / 4}.u32`;
  const wordCount = Math.ceil(size / 4);
  return Array.from({ length: byteCount / size }, (_, index) => ({ byteOffset: index * size, suffix, wordCount }));
}

function operandOf(words: readonly Value[]): Value | string {
  return words.length === 1 ? (words[0] as Value) : braced(words);
}

/** An address as an operand. */
export function textOf({ base, byteOffset }: Address, moreBytes = 0): string {
  const offset = byteOffset + moreBytes;
  return offset === 0 ? `[${base.register}]` : `[${base.register}+${offset}]`;
}
