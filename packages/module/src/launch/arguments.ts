// Checks a launch's arguments against the kernel's own parameter list, and packs them as it lays them out.

import { type CudaError, cudaError, show, tokenType } from '@cu/base';
import { type Holder, isHolder, type Span, type StreamState, spanKey } from '@cu/context/internal';
import type { KernelLayout } from '../images/image.ts';
import { float32Limit } from '../params/encoders.ts';
import type { PointeeType } from '../params/pointees.ts';
import type { DeviceMemory } from '../params/signature.ts';
import { FastPath, type Slot, slotOf, spanOf } from '../params/slots.ts';
import { isHostArgument } from './host-arguments.ts';

/** Packs arguments if they fit and `target` can take every buffer as it is; otherwise returns false, and never throws. */
export type FastPacker<Target> = (target: Target, ...args: readonly unknown[]) => boolean;

/** Launches that wait to be sent together. */
interface Backlog {
  /** Adds an argument's bytes to those that the launches use, if that needs no further checks. */
  admit(span: Span, buffer: Holder): boolean;
}

/** Packs the arguments of one kernel. */
export class ArgumentPacker {
  /** The arguments of the last `pack`. */
  readonly bytes: Uint8Array;
  /** The same, rounded up to whole words, which are quicker to copy. */
  readonly words: Int32Array;
  readonly slots: readonly Slot[];
  readonly #name: string;
  readonly #layout: KernelLayout;
  readonly #view: DataView;
  #forBacklog: FastPacker<Backlog> | undefined;

  /** `types` are the parameters' C++ types. Where those are unknown, `pointees` are what the kernel's PTX shows. */
  constructor(
    name: string,
    layout: KernelLayout,
    types: readonly string[] | undefined,
    pointees: readonly (PointeeType | undefined)[],
  ) {
    this.#name = name;
    this.#layout = layout;
    this.slots = layout.params.map((param, index) => slotOf(param, types?.[index], pointees[index]));
    this.words = new Int32Array(new ArrayBuffer(4 * Math.ceil(layout.paramBytes / 4)));
    this.bytes = new Uint8Array(this.words.buffer, 0, layout.paramBytes);
    this.#view = new DataView(this.bytes.buffer);
  }

  /** Fills `bytes`, or throws an error that names the parameter. The caller checks that the buffers can be used. */
  pack(args: readonly unknown[]): void {
    const { slots } = this;
    if (args.length !== slots.length) throw this.#wrongCount(args.length);
    for (let index = 0; index < slots.length; index++) this.packOne(index, args[index]);
  }

  /** As `pack`, for one argument. */
  packOne(index: number, value: unknown): void {
    if (!this.#write(this.slots[index] as Slot, value, spanOf(value))) throw this.#misfit(index, value);
  }

  /** Needs buffers that are ordered on the stream already. Only buffers choose a default stream, so there it needs one. */
  compileForStream(): FastPacker<StreamState> {
    return this.#compile('target.handle !== null', () => 'span.isReadyOn(target)');
  }

  /** One for all batches, so that a new batch starts with optimised code. */
  get forBacklog(): FastPacker<Backlog> {
    this.#forBacklog ??= this.#compile('true', (value) => `target.admit(span, ${value})`);
    return this.#forBacklog;
  }

  /** Makes a `FastPacker` that fills `bytes`. With code of its own, a launch touches no slots and allocates no array. */
  #compile<Target>(needsNoBuffer: string, takesBuffer: (value: string) => string): FastPacker<Target> {
    const steps = this.slots.map(({ fastPath, offset, dtype }, index) => {
      const value = `arg${index}`;
      const isNumber = `typeof ${value} === 'number'`;
      const storeInt = `words[${offset / 4}] = ${value}`;
      const storeSpan = `words[${offset / 4}] = span.low, words[${offset / 4 + 1}] = span.high`;
      const [test, store] = {
        [FastPath.None]: ['false', ''],
        [FastPath.Int32]: [`${isNumber} && (${value} | 0) === ${value}`, storeInt],
        [FastPath.Uint32]: [`${isNumber} && ${value} >>> 0 === ${value}`, storeInt],
        [FastPath.Float32]: [`${isNumber} && Math.abs(${value}) < ${float32Limit}`, `floats[${offset / 4}] = ${value}`],
        [FastPath.AnyMemory]: [`span && ${value}.dtype !== 'tensorMap'`, storeSpan],
        [FastPath.Memory]: [`span && ${value}.dtype === '${dtype}'`, storeSpan],
      }[offset % 4 === 0 ? fastPath : FastPath.None];
      return `
        span = typeof ${value} === 'object' ? ${value}?.[spanKey] : undefined;
        if (span && !(canLaunch = ${takesBuffer(value)})) return false;
        if (${test}) ${store};
        else if (!slots[${index}].write(view, ${offset}, ${value})) return false;`;
    });
    const source = `return function (target, ${steps.map((_, index) => `arg${index}`)}) {
      if (arguments.length !== ${steps.length + 1}) return false;
      let span, canLaunch = ${needsNoBuffer};
      ${steps.join('')}
      return canLaunch;
    }`;
    const { slots, words } = this;
    const scope = { slots, words, floats: new Float32Array(words.buffer), view: this.#view, spanKey };
    return new Function(...Object.keys(scope), source)(...Object.values(scope));
  }

  /** The first line of an error about an argument. nvcc's names for parameters say no more than the number. */
  refusal(index: number): string {
    const name = this.#layout.params[index]?.name;
    return `${this.#name} cannot use argument ${index + 1}${!name || /_param_\d+$/.test(name) ? '' : ` ("${name}")`}.`;
  }

  /** Handles what most arguments are, in code that is small enough to be inlined. */
  #write(slot: Slot, value: unknown, span: Span | undefined): boolean {
    const { fastPath, offset } = slot;
    const view = this.#view;
    if (typeof value === 'number') {
      if (fastPath === FastPath.Int32 ? (value | 0) === value : fastPath === FastPath.Uint32 && value >>> 0 === value) {
        view.setInt32(offset, value, true);
      } else if (fastPath === FastPath.Float32 && Math.abs(value) < float32Limit) view.setFloat32(offset, value, true);
      else return slot.write(view, offset, value);
      return true;
    }
    if (!span) return slot.write(view, offset, value);
    const { dtype } = value as DeviceMemory;
    const fits =
      fastPath === FastPath.AnyMemory ? dtype !== 'tensorMap' : fastPath === FastPath.Memory && dtype === slot.dtype;
    if (!fits) return slot.write(view, offset, value);
    view.setInt32(offset, span.low, true);
    view.setInt32(offset + 4, span.high, true);
    return true;
  }

  #wrongCount(count: number): CudaError {
    const types = this.slots.map(({ declared }) => declared.replace(/^\./, ''));
    return cudaError(
      'CU_INVALID_ARGUMENT',
      `${this.#name} takes ${types.length} argument${types.length === 1 ? '' : 's'} (${types.join(', ')}), and was given ${count}.`,
      'They follow the launch options: kernel.launch({ threads }, first, second, ...).',
    );
  }

  #misfit(index: number, value: unknown): CudaError {
    const slot = this.slots[index] as Slot;
    return cudaError(
      'CU_INVALID_ARGUMENT',
      this.refusal(index),
      `The parameter is ${slot.declared}, which takes ${slot.takes}; it was given ${describe(value)}.`,
      ...remedyFor(slot, value),
    );
  }
}

function describe(value: unknown): string {
  if (tokenType(value)) return 'a token';
  if (isHostArgument(value)) return 'a host array';
  const span = spanOf(value);
  if (!span) return show(value);
  const { dtype } = value as DeviceMemory;
  if (dtype === 'tensorMap') return 'a TensorMap';
  return dtype === 'texture' || dtype === 'surface'
    ? `a ${dtype}`
    : `${isHolder(value, 'NDArray') ? 'an NDArray' : 'a buffer'} of ${dtype} at 0x${span.pointer.toString(16)}`;
}

function remedyFor(slot: Slot, value: unknown): string[] {
  if (slot.isUntyped && typeof value === 'number') {
    return [
      "The image does not say if it is a float or an integer. Declare it, as in module.kernel(name, ['float*', 'int']), or pass Float32Array.of(x) or the like.",
    ];
  }
  const isPointer = slot.write(new DataView(new ArrayBuffer(8)), 0, null);
  if (!isPointer) return [];
  if (tokenType(value)) return [`Call ${tokenType(value)}.adopt(token) first, and pass what that returns.`];
  if (isHolder(value, 'TensorMap'))
    return [
      'Declare the parameter as a const __grid_constant__ CUtensorMap, or upload map.bytes and pass that buffer.',
    ];
  if (isHolder(value, 'NDArray'))
    return ['Convert it with x.astype(dtype), or pass its bytes as they are with x.view(dtype).'];
  if (isHostArgument(value)) return ['A launch does not wait for copies: use `await kernel.call(...)`, or callSync.'];
  const isHostMemory = ArrayBuffer.isView(value) || Array.isArray(value);
  return isHostMemory
    ? [
        'A kernel reads device memory: upload it with DeviceBuffer.from(typedArray), or give In(typedArray) to kernel.call.',
      ]
    : [];
}
