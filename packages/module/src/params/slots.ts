// What each parameter takes: by its C++ type where that is known, and else by what its image says.

import { bytesOf, bytesPerElement, dtypeOf, dtypes as dtypeTable, floatFormats, hostDType } from '@cu/base';
import type { DType, TensorMap } from '@cu/context';
import { isHolder, type Span, spanKey } from '@cu/context/internal';
import type { Param } from '../images/image.ts';
import { type CType, cTypeOf, leadsToMemory, type Numbers } from './c-type.ts';
import { booleans, type Encoder, encoderOf, integers } from './encoders.ts';
import type { PointeeType } from './pointees.ts';
import type { DeviceMemory } from './signature.ts';
import { describeParam } from './signature-check.ts';

/** The arguments that a launch writes without calling a slot's `write`. */
export enum FastPath {
  None,
  Int32,
  Uint32,
  Float32,
  AnyMemory,
  /** Memory whose element type is the slot's. */
  Memory,
}

interface Rule extends Encoder {
  readonly fastPath?: FastPath;
  /** The element type of the memory that it takes. */
  readonly dtype?: string | undefined;
  /** Whether it refuses numbers only because nothing says how to pack them. */
  readonly isUntyped?: boolean;
  /** Whether it takes the bytes of a struct. */
  readonly isOpaque?: boolean;
}

/** A parameter, with its rule. */
export interface Slot extends Rule {
  readonly fastPath: FastPath;
  readonly offset: number;
  /** Its type, for messages. */
  readonly declared: string;
}

/** No memory lies below this address, so a smaller number is a count that was given in a pointer's place. */
const firstAddress = 1 << 16;

const tensorMapBytes = 128;

const fastPaths: Partial<Record<DType, FastPath>> = {
  int32: FastPath.Int32,
  uint32: FastPath.Uint32,
  float32: FastPath.Float32,
};
/** Each float dtype, by its name in PTX. */
const ptxFloats = new Map(Object.keys(floatFormats).map((dtype) => [dtype.replace('float', 'f'), dtype as DType]));
const addresses = integers(8, 'unsigned');

/** The span of an argument that lives on a device, from any copy of the packages. */
export function spanOf(value: unknown): Span | undefined {
  return typeof value === 'object' && value !== null ? (value as DeviceMemory)[spanKey] : undefined;
}

/** The slot of a parameter, whose C++ type is `written`. Without one, its code may have shown its `elements`. */
export function slotOf(param: Param, written: string | undefined, elements?: PointeeType): Slot {
  const rule = written === undefined ? narrowed(ruleOfImage(param), elements) : ruleOfType(cTypeOf(written), param);
  const { takes, write, fastPath = FastPath.None, dtype, isUntyped, isOpaque } = rule;
  const declared = written ?? describeParam(param);
  // Every slot has the same properties, which keeps the launch path monomorphic.
  return { fastPath, offset: param.offset, dtype, write, takes, isUntyped, isOpaque, declared };
}

function ruleOfType(type: CType, param: Param): Rule {
  switch (type.kind) {
    case 'numbers':
      if (type.isVector) return vectors(type);
      if (type.name === 'bool') return booleans;
      // A texture's or a surface's type is a typedef of this one, and a mangled name keeps no typedefs.
      return type.name === 'unsigned long long'
        ? either(scalars('uint64'), handles(['texture', 'surface']))
        : scalars(type.dtype);
    case 'pointer':
      return pointers(type.target);
    case 'address':
      return pointers(undefined);
    case 'texture':
    case 'surface':
      return either(handles([type.kind]), bigints('its handle as a bigint'));
    case 'int128':
      return integers(16, type.name.startsWith('unsigned') ? 'unsigned' : 'signed');
    case 'enum':
      return integers(param.size, 'either');
    case 'struct':
      return structs(param.size);
    default:
      return ruleOfImage(param);
  }
}

function ruleOfImage({ type = 'b', isArray, isPointer, size }: Param): Rule {
  const float = ptxFloats.get(type);
  if (isArray) return structs(size);
  if (isPointer && size === 8) return pointers(undefined);
  if (float) return scalars(float);
  const anyMemory = {
    ...memory('a DeviceBuffer, null', (dtype) => dtype !== 'tensorMap'),
    fastPath: FastPath.AnyMemory,
  };
  if (!/^[su]\d|^b8$/.test(type)) {
    // Untyped bits could be a float's or an integer's, and a guess would give a wrong result.
    const rule = size === 8 ? either(anyMemory, bigints('a bigint'), bytes(size)) : structs(size);
    return { ...rule, isUntyped: true };
  }
  // nvcc declares `int` and `unsigned` alike as .u32, and pointers as .u64.
  const whole = integers(size, type.startsWith('s') ? 'signed' : 'either');
  if (size === 8) return either(anyMemory, whole);
  if (size === 1) return either(whole, booleans);
  const rule = either(whole, arrays(size === 4 ? 'int32' : 'int16', 1));
  return { ...rule, takes: whole.takes, fastPath: size === 4 ? FastPath.Int32 : FastPath.None };
}

/** Takes what `rule` does, but for memory that the kernel would misread. */
function narrowed(rule: Rule, elements: PointeeType | undefined): Rule {
  if (!elements?.refused.length || rule.fastPath === undefined) return rule;
  const { dtype, refused } = elements;
  const misreads = (value: unknown): boolean =>
    spanOf(value) !== undefined && refused.includes((value as DeviceMemory).dtype);
  return {
    ...rule,
    takes: `${rule.takes}, but no buffer of other floats than ${dtype}, which the kernel's code takes its memory for`,
    write: (view, offset, value) => !misreads(value) && rule.write(view, offset, value),
    fastPath: FastPath.Memory,
    dtype,
  };
}

/** Takes what any of the rules takes, with the fast path of the first. */
function either(...rules: [Rule, ...Rule[]]): Rule {
  return {
    ...rules[0],
    takes: rules.map(({ takes }) => takes).join(', or '),
    write: (view, offset, value) => rules.some((rule) => rule.write(view, offset, value)),
  };
}

/** Also takes an array of one element, which is how a half is given by its bits. */
function scalars(dtype: DType): Rule {
  const element = encoderOf(dtype);
  return { ...either(element, arrays(dtype, 1)), takes: element.takes, fastPath: fastPaths[dtype] };
}

function vectors({ dtype, length }: Numbers): Rule {
  const element = encoderOf(dtype);
  const step = bytesPerElement(dtype);
  const lists: Rule = {
    takes: `an array of ${length} items, each ${element.takes}`,
    write: (view, offset, value) =>
      Array.isArray(value) &&
      value.length === length &&
      [...value].every((item, i) => element.write(view, offset + i * step, item)),
  };
  return either(lists, arrays(dtype, length));
}

function arrays(dtype: DType, length: number): Rule {
  const { write } = bytes(length * bytesPerElement(dtype));
  return {
    takes: `a typed array of ${length} ${hostDType(dtype)} elements`,
    write: (view, offset, value) => dtypeOf(value) === hostDType(dtype) && write(view, offset, value),
  };
}

function bytes(size: number): Rule {
  return {
    takes: `a typed array or a DataView of exactly ${size} bytes`,
    write(view, offset, value) {
      if (!ArrayBuffer.isView(value) || value.byteLength !== size) return false;
      bytesOf(view).set(bytesOf(value), offset);
      return true;
    },
  };
}

function structs(size: number): Rule {
  const raw = { ...bytes(size), isOpaque: true };
  const maps: Rule = {
    takes: 'a TensorMap',
    write: (view, offset, value) => isHolder<TensorMap>(value, 'TensorMap') && raw.write(view, offset, value.bytes),
  };
  return size === tensorMapBytes ? either(raw, maps) : raw;
}

function bigints(takes: string): Rule {
  const { write } = integers(8, 'either');
  return { takes, write: (view, offset, value) => typeof value === 'bigint' && write(view, offset, value) };
}

function memory(takes: string, accepts: (dtype: string, address: number) => boolean, allowsNull = true): Rule {
  return {
    takes,
    write(view, offset, value) {
      const span = spanOf(value);
      if (!span) return value === null && allowsNull && addresses.write(view, offset, 0);
      if (!accepts((value as DeviceMemory).dtype, span.pointer)) return false;
      view.setInt32(offset, span.low, true);
      view.setInt32(offset + 4, span.high, true);
      return true;
    },
  };
}

function handles(kinds: readonly string[]): Rule {
  return memory(`a ${kinds.join(' or a ')}`, (dtype) => kinds.includes(dtype), false);
}

/** The element types that memory may have to be taken for `target`s. Nothing is known of a struct's fields. */
function dtypesFor(target: CType | undefined): readonly DType[] | undefined {
  if (target?.kind === 'numbers')
    return target.name === 'char' || target.name === 'bool' ? ['int8', 'uint8'] : [target.dtype];
  return target && leadsToMemory(target) ? ['uint64', 'int64'] : undefined;
}

/** The element type that only an `NDArray` has, and that is a `target`'s worth of bytes. */
function arrayDTypeFor(target: CType | undefined): string | undefined {
  if (target?.kind !== 'numbers') return undefined;
  if (target.name === 'bool') return 'bool';
  if (target.length !== 2) return undefined;
  return Object.entries(dtypeTable).find(([, { kind, part }]) => kind === 'complex' && part === target.dtype)?.[0];
}

function pointers(target: CType | undefined): Rule {
  const dtypes = dtypesFor(target);
  const dtype = dtypes?.[0];
  const arrayDType = arrayDTypeFor(target);
  const elementBytes = dtype ? bytesPerElement(dtype) : 1;
  // A misaligned access is a fault, which ends CUDA for the process.
  const align = target?.kind === 'numbers' ? target.align : elementBytes;
  const isOfType = (given: string): boolean =>
    given === arrayDType || (dtypes?.includes(given as DType) ?? Object.hasOwn(dtypeTable, given));
  const aligned = align > elementBytes ? ` that starts at a multiple of ${align} bytes` : '';
  const buffers = memory(
    `a DeviceBuffer${dtypes ? ` of ${dtypes.join(' or ')}` : ''}${aligned}, ${arrayDType ? `an NDArray of ${arrayDType}, ` : ''}null`,
    (given, address) => isOfType(given) && address % align === 0,
  );
  const raw: Rule = {
    takes: 'a device address',
    write(view, offset, value) {
      if (!addresses.write(view, offset, value)) return false;
      const address = Number(value);
      return address === 0 || (address >= firstAddress && address % align === 0);
    },
  };
  return { ...either(buffers, raw), dtype, fastPath: dtype && !aligned ? FastPath.Memory : FastPath.None };
}
