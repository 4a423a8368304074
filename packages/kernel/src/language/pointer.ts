import { inspect } from 'node:util';
import { invalid } from '@cu/base';
import { registerOf } from '../emit/instruction.ts';
import { checkInScope, traceError } from '../emit/trace.ts';
import {
  checkType,
  type FloatType,
  type IntegerType,
  isInteger,
  type PackedType,
  type ScalarType,
  type ValueType,
  valueTypes,
  type Word,
} from '../emit/types.ts';
import { type Address, type AtomicOptions, type LoadOptions, load, type StoreOptions, store } from './access.ts';
import { atomic } from './atomics.ts';
import { type AnyValue, instruction, type Operand, Value, valueFrom } from './value.ts';
import { maxVectorLength, type Tuple } from './words.ts';

/** A count of elements: a traced integer of any type, or a constant. */
export type Index = Value<IntegerType> | number;

type Swappable = Word | 'float32' | 'float64' | PackedType;
type Arithmetic = Word | FloatType | PackedType;

/** Offsets up to this go into the instruction that uses the address. */
const maxByteOffset = 2 ** 30;

/** Elements in memory that the kernel only reads. */
export class ConstPointer<T extends ValueType = ScalarType> {
  /** The type of its elements. */
  readonly type: T;
  readonly #address: Address;

  /** @internal */
  constructor(type: T, address: Address) {
    this.type = type;
    this.#address = address;
  }

  /** `this[index]` */
  at(index: Index, options?: LoadOptions): Value<T> {
    return load('at', this.addressOf('at', index), this.type, 1, options)[0] as Value<T>;
  }

  /** `count` elements from `index` on, as one vector. The address must be a multiple of their size, or of 16 bytes. */
  load<N extends number>(index: Index, count: N, options?: LoadOptions): Tuple<Value<T>, N> {
    checkCount('load', count);
    return load('load', this.addressOf('load', index), this.type, count, options) as Tuple<Value<T>, N>;
  }

  /** `this + count` */
  offset(count: Index): this {
    return new (this.constructor as typeof ConstPointer)(this.type, this.addressOf('offset', count)) as this;
  }

  /** The same memory, as elements of another type. */
  cast<U extends ValueType>(type: U): ConstPointer<U> {
    checkType('cast', type);
    return new (this.constructor as typeof ConstPointer)(type, this.addressOf('cast', 0));
  }

  /** @internal Where an element is. */
  addressOf(call: string, index: Index): Address {
    const { space, base, byteOffset } = this.#address;
    const { bytes } = valueTypes[this.type];
    checkInScope(call, 'a pointer', base.scope);
    if (Number.isSafeInteger(index)) {
      const offset = byteOffset + (index as number) * bytes;
      if (Math.abs(offset) < maxByteOffset) return { space, base, byteOffset: offset };
      return { space, base: base.add(valueFrom(call, 'int64', offset).to(base.type)), byteOffset: 0 };
    }
    if (!(index instanceof Value && isInteger(index.type))) throw invalid(call, 'an integer for the index', index);
    registerOf(call, index);
    const { register, arithmetic } = valueTypes[index.type];
    const moved: AnyValue =
      base.type === 'uint64' && register === 'b32'
        ? base.add(instruction('uint64', `mul.wide.${arithmetic}`, index, `${bytes}`))
        : index.to(base.type).mulAdd(bytes, base);
    return { space, base: moved, byteOffset };
  }

  /** @internal */
  [Symbol.toPrimitive](): never {
    throw traceError('A pointer was used as a JavaScript value.', 'Write p.offset(i) for p + i, and p.at(0) for *p.');
  }

  /** @internal */
  [inspect.custom](): string {
    return `Pointer <${this.type}, ${this.#address.space}>`;
  }
}

/**
 * The atomic operations on an element.
 *
 * | call | types |
 * |---|---|
 * | `p.atomicAdd(i, value)`, `atomicMin`, `atomicMax` | For integers of 32 and 64 bits, all floats, and pairs of halves. Every atomic returns what was there. |
 * | `p.atomicExchange(i, value)`, `atomicCompareExchange(i, expected, value)` | For types of 32 and 64 bits. |
 * | `p.atomicAnd(i, value)`, `atomicOr`, `atomicXor` | For integers of 32 and 64 bits. |
 *
 * | option | of loads | of stores | of atomics |
 * |---|---|---|---|
 * | `order`, as in C++, across the device | `relaxed`, `acquire` | `relaxed`, `release` | `relaxed` (the default), `acquire`, `release`, `acquireRelease` |
 * | `cache`, a hint | `readOnly`, `streaming` | `streaming` | |
 *
 * On floats, `atomicMin` and `atomicMax` follow `min` and `max`: a number wins over a NaN, whether that is the operand
 * or in memory, and -0 is less than 0. They are compare-and-swap loops, as is `atomicAdd` of `bfloat16` before sm_90.
 * With the default order, they write only if the element changes. A pair is updated atomically half by half.
 */
export interface Pointer<T extends ValueType = ScalarType> {
  /** `this[index] += value` */
  atomicAdd(this: Pointer<Arithmetic>, index: Index, value: Operand<T>, options?: AtomicOptions): Value<T>;
  /** `this[index] = min(this[index], value)`. Of a number and a NaN that is the number, and -0 is less than 0. */
  atomicMin(this: Pointer<Arithmetic>, index: Index, value: Operand<T>, options?: AtomicOptions): Value<T>;
  /** `this[index] = max(this[index], value)`. Of a number and a NaN that is the number, and -0 is less than 0. */
  atomicMax(this: Pointer<Arithmetic>, index: Index, value: Operand<T>, options?: AtomicOptions): Value<T>;
  /** `this[index] &= value` */
  atomicAnd(this: Pointer<Word>, index: Index, value: Operand<T>, options?: AtomicOptions): Value<T>;
  /** `this[index] |= value` */
  atomicOr(this: Pointer<Word>, index: Index, value: Operand<T>, options?: AtomicOptions): Value<T>;
  /** `this[index] ^= value` */
  atomicXor(this: Pointer<Word>, index: Index, value: Operand<T>, options?: AtomicOptions): Value<T>;
  /** `this[index] = value` */
  atomicExchange(this: Pointer<Swappable>, index: Index, value: Operand<T>, options?: AtomicOptions): Value<T>;
  /** Stores `value` if the element has the bits of `expected`. */
  atomicCompareExchange(
    this: Pointer<Swappable>,
    index: Index,
    expected: Operand<T>,
    value: Operand<T>,
    options?: AtomicOptions,
  ): Value<T>;
}

/** Elements in memory. The atomic operations return what was there before. */
// biome-ignore lint/suspicious/noUnsafeDeclarationMerging: the loop over `atomics` implements the interface
export class Pointer<T extends ValueType = ScalarType> extends ConstPointer<T> {
  /** `this[index] = value` */
  set(index: Index, value: Operand<T>, options?: StoreOptions): void {
    store('set', this.addressOf('set', index), [valueFrom('set', this.type, value)], options);
  }

  /** Stores values from `index` on, as one vector. The address must be a multiple of their size, or of 16 bytes. */
  store(index: Index, values: readonly Operand<T>[], options?: StoreOptions): void {
    if (!Array.isArray(values)) throw invalid('store', 'a list of values', values);
    checkCount('store', values.length);
    const traced = Array.from(values, (value) => valueFrom('store', this.type, value));
    store('store', this.addressOf('store', index), traced, options);
  }

  /** The same memory, as elements of another type. */
  override cast<U extends ValueType>(type: U): Pointer<U> {
    return super.cast(type) as Pointer<U>;
  }
}

/** The atomic methods, and PTX's name for each. */
const atomics = {
  atomicAdd: 'add',
  atomicMin: 'min',
  atomicMax: 'max',
  atomicAnd: 'and',
  atomicOr: 'or',
  atomicXor: 'xor',
  atomicExchange: 'exch',
  atomicCompareExchange: 'cas',
} as const satisfies Record<Extract<keyof Pointer, `atomic${string}`>, string>;

for (const [call, operation] of Object.entries(atomics)) {
  const count = operation === 'cas' ? 2 : 1;
  function value(this: Pointer, index: Index, ...args: unknown[]): AnyValue {
    const operands = Array.from({ length: count }, (_, at) => valueFrom(call, this.type, args[at]));
    return atomic(call, operation, this.addressOf(call, index), operands, args[count] as AtomicOptions);
  }
  Object.defineProperty(Pointer.prototype, call, { value, writable: true, configurable: true });
}

// Without types, a write through a const pointer would be "set is not a function".
for (const name of Object.getOwnPropertyNames(Pointer.prototype)) {
  if (name in ConstPointer.prototype) continue;
  const refuse = (): never => {
    throw traceError(`${name} cannot write through a const pointer.`, 'Declare the parameter without "const".');
  };
  Object.defineProperty(ConstPointer.prototype, name, { value: refuse });
}

// And `p[0] = 1` would do nothing. Only a property that a pointer lacks gets as far as this.
const refuseIndex = (key: string | symbol): void => {
  if (typeof key === 'symbol' || !/^-?\d/.test(key)) return;
  throw traceError('A pointer cannot be indexed with brackets.', `Write p.at(${key}), or p.set(${key}, value).`);
};
// `k < p.length` would be false, and `Array.from(p)` empty.
const sizeKeys: readonly (string | symbol)[] = ['length', 'size', 'byteLength', Symbol.iterator];
const refuseSize = (key: string | symbol): void => {
  if (!sizeKeys.includes(key)) return;
  throw traceError(
    `A pointer has no ${typeof key === 'string' ? key : 'elements to iterate over'}: it is only an address.`,
    "Pass the count as a parameter, such as a 'uint32', and loop with range(count, (i) => ...).",
  );
};
const guard: ProxyHandler<object> = {
  get(target, key, receiver) {
    refuseIndex(key);
    refuseSize(key);
    return Reflect.get(target, key, receiver);
  },
  set(target, key, value, receiver) {
    refuseIndex(key);
    return Reflect.set(target, key, value, receiver);
  },
};
Object.setPrototypeOf(ConstPointer.prototype, new Proxy({}, guard));

/** A pointer to the global memory at an address. */
export function pointerAt<T extends ValueType>(type: T, address: Value<'uint64'>): ConstPointer<T> {
  return new ConstPointer(type, { space: 'global', base: address, byteOffset: 0 });
}

function checkCount(call: string, count: number): void {
  if (Number.isInteger(count) && count >= 1 && count <= maxVectorLength) return;
  throw invalid(call, `from 1 to ${maxVectorLength} elements`, count);
}
