// Checks a launch's arguments against the kernel's own parameter list, and packs them as it lays them out.

import type { DeviceBuffer } from '@cu/context';
import { bytesOf, isHolder, type Span, show, spanKey, tokenType } from '@cu/context/internal';
import type { CudaError } from '@cu/driver';
import { cudaError } from '@cu/driver/internal';
import type { KernelParam, KernelSignature } from '@cu/ptx';
import type { Plan } from './plan.ts';

/**
 * What a kernel can be given: a buffer or `null` for a pointer, a number or a bigint for a scalar, a boolean for a
 * byte, and the bytes of a struct as a typed array or a `DataView`.
 */
export type KernelArgument = DeviceBuffer | number | bigint | boolean | null | ArrayBufferView;

/** The kinds of parameter, by what they take. */
enum Kind {
  Pointer,
  Int32,
  Float32,
  Float64,
  SmallInt,
  Bits,
  Bytes,
}

interface Slot {
  readonly kind: Kind;
  readonly offset: number;
  readonly size: number;
  /** The range of an integer. */
  readonly min: number;
  readonly max: number;
}

/** Numbers from here up round to infinity as a float32. */
const float32Limit = 2 ** 128 - 2 ** 103;

function kindOf({ type, isArray, size }: KernelParam): Kind {
  if (isArray || size > 8) return Kind.Bytes;
  if (type === 'f32') return Kind.Float32;
  if (type === 'f64') return Kind.Float64;
  if (!/^[sub]\d+$/.test(type)) return Kind.Bytes;
  if (size === 8) return Kind.Pointer;
  // Untyped bits could be a float's or an integer's, and a guess would give a wrong result.
  if (type.startsWith('b') && size > 1) return Kind.Bits;
  return size === 4 ? Kind.Int32 : Kind.SmallInt;
}

function slotOf(param: KernelParam): Slot {
  const { type, offset, size } = param;
  // nvcc declares `int` and `unsigned` alike as .u32, so an unsigned type takes the range of both.
  const half = 2 ** (8 * size - 1);
  return { kind: kindOf(param), offset, size, min: -half, max: type.startsWith('s') ? half - 1 : 2 * half - 1 };
}

/** The span of an argument that is a `DeviceBuffer`, from any copy of the packages. */
export function spanOf(value: unknown): Span | undefined {
  return typeof value === 'object' && value !== null ? (value as DeviceBuffer)[spanKey] : undefined;
}

/** Packs the arguments of one kernel. */
export class ArgumentPacker {
  /** The arguments of the last `pack`. */
  readonly bytes: Uint8Array;
  readonly #signature: KernelSignature;
  readonly #slots: readonly Slot[];
  readonly #view: DataView;

  constructor(signature: KernelSignature) {
    this.#signature = signature;
    this.#slots = signature.params.map(slotOf);
    this.bytes = new Uint8Array(new ArrayBuffer(signature.paramBytes));
    this.#view = new DataView(this.bytes.buffer);
  }

  /** Fills `bytes`, or throws an error that names the parameter. Whether a buffer can be used is the launch's to ask. */
  pack(args: readonly unknown[]): void {
    const slots = this.#slots;
    if (args.length !== slots.length) throw this.#wrongCount(args.length);
    for (let index = 0; index < slots.length; index++) {
      if (!this.#write(slots[index] as Slot, args[index])) throw this.#misfit(index, args[index]);
    }
  }

  /** Fills `bytes` for a launch that needs nothing done but what `plan` says; or returns false, and never throws. */
  repack(args: readonly unknown[], { timeline, needsBuffers }: Pick<Plan, 'timeline' | 'needsBuffers'>): boolean {
    const slots = this.#slots;
    if (args.length !== slots.length) return false;
    let lacksBuffers = needsBuffers;
    for (let index = 0; index < slots.length; index++) {
      const value = args[index];
      if (!this.#write(slots[index] as Slot, value)) return false;
      const span = spanOf(value);
      if (!span) continue;
      if (!span.isReadyOn(timeline)) return false;
      lacksBuffers = false;
    }
    return !lacksBuffers;
  }

  /** The first line of an error about an argument. nvcc's names for parameters say no more than the number. */
  refusal(index: number): string {
    const { name } = this.#signature.params[index] as KernelParam;
    return `${this.#signature.name} cannot use argument ${index + 1}${/_param_\d+$/.test(name) ? '' : ` ("${name}")`}.`;
  }

  /** Handles what most arguments are, in code that is small enough to be inlined. */
  #write(slot: Slot, value: unknown): boolean {
    const { kind, offset } = slot;
    const view = this.#view;
    if (typeof value === 'number') {
      if (kind === Kind.Int32 && (value | 0) === value) view.setInt32(offset, value, true);
      else if (kind === Kind.Float32 && Math.abs(value) < float32Limit) view.setFloat32(offset, value, true);
      else return this.#writeAny(slot, value);
      return true;
    }
    const span = spanOf(value);
    if (kind !== Kind.Pointer || !span) return this.#writeAny(slot, value);
    view.setInt32(offset, span.low, true);
    view.setInt32(offset + 4, span.high, true);
    return true;
  }

  #writeAny(slot: Slot, value: unknown): boolean {
    const view = this.#view;
    const { offset } = slot;
    switch (slot.kind) {
      case Kind.Pointer:
        return this.#write64(slot, value);
      case Kind.Int32:
      case Kind.SmallInt: {
        const integer = typeof value === 'number' ? value : smallInteger(slot, value);
        if (!Number.isInteger(integer) || integer < slot.min || integer > slot.max) return false;
        if (slot.size === 4) view.setInt32(offset, integer, true);
        else if (slot.size === 2) view.setInt16(offset, integer, true);
        else view.setInt8(offset, integer);
        return true;
      }
      case Kind.Float32:
        if (typeof value !== 'number' || (Math.abs(value) >= float32Limit && Number.isFinite(value))) return false;
        view.setFloat32(offset, value, true);
        return true;
      case Kind.Float64:
        if (typeof value !== 'number') return false;
        view.setFloat64(offset, value, true);
        return true;
      default:
        if (!ArrayBuffer.isView(value) || value.byteLength !== slot.size) return false;
        this.bytes.set(bytesOf(value), offset);
        return true;
    }
  }

  #write64({ offset, min, max }: Slot, value: unknown): boolean {
    let integer: number;
    if (typeof value === 'bigint') {
      // `max` has been rounded up to a power of two.
      if (value < min || value >= max) return false;
      this.#view.setBigUint64(offset, value, true);
      return true;
    } else if (value === null) integer = 0;
    else if (Number.isSafeInteger(value)) integer = value as number;
    else return false;

    this.#view.setUint32(offset, integer, true);
    this.#view.setUint32(offset + 4, Math.floor(integer / 2 ** 32), true);
    return true;
  }

  #wrongCount(count: number): CudaError {
    const { name, params } = this.#signature;
    const types = params.map(({ type, isArray, size }) => (isArray ? `${size} bytes` : type));
    return cudaError(
      'CU_INVALID_ARGUMENT',
      `${name} takes ${params.length} argument${params.length === 1 ? '' : 's'} (${types.join(', ')}), and was given ${count}.`,
      'They follow the launch options: kernel.launch({ threads }, first, second, ...).',
    );
  }

  #misfit(index: number, value: unknown): CudaError {
    const slot = this.#slots[index] as Slot;
    const { type } = this.#signature.params[index] as KernelParam;
    const declared = slot.kind === Kind.Bytes ? `${slot.size} bytes by value` : `.${type}`;
    return cudaError(
      'CU_INVALID_ARGUMENT',
      this.refusal(index),
      `The parameter is ${declared}, which takes ${expectation(slot)}; it was given ${tokenType(value) ? 'a token' : show(value)}.`,
      ...remedyFor(slot, value),
    );
  }
}

function smallInteger({ size }: Slot, value: unknown): number {
  return typeof value === 'bigint' || (typeof value === 'boolean' && size === 1) ? Number(value) : Number.NaN;
}

function expectation({ kind, size, min, max }: Slot): string {
  switch (kind) {
    case Kind.Pointer:
      return 'a DeviceBuffer, null, or a 64-bit integer (a bigint, past 2^53)';
    case Kind.Float32:
      return 'a number that a float32 can hold';
    case Kind.Float64:
      return 'a number';
    case Kind.Bits:
    case Kind.Bytes:
      return `a typed array or a DataView of exactly ${size} bytes`;
    default:
      return `a whole number from ${min} to ${max}`;
  }
}

function remedyFor({ kind }: Slot, value: unknown): string[] {
  if (kind === Kind.Bits)
    return ['The PTX does not say if it is a float or an integer: pass Float32Array.of(x) or Int32Array.of(x).'];
  if (kind !== Kind.Pointer) return [];
  if (tokenType(value)) return ['Call DeviceBuffer.adopt(token) first, and pass what that returns.'];
  const isHostMemory = ArrayBuffer.isView(value) || Array.isArray(value) || isHolder(value, 'PinnedBuffer');
  return isHostMemory ? ['A kernel reads device memory: upload it with DeviceBuffer.from(typedArray).'] : [];
}
