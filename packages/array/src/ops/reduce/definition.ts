// An accumulator that a user defines, for a reduction or a scan: its types, its checks, and the tracing of its functions.

import { checkDType, checkFlag, type DType, invalid, requireOptions } from '@cu/base';
import { constant, type Operand, type ScalarType, type Value } from '@cu/kernel';
import { checked, valueFrom } from '@cu/kernel/internal';
import { type Element, elementOf, isElement, type ValueOf } from '../../codegen/element.ts';
import { newKey } from '../../codegen/formula.ts';
import { traceOnce } from '../../codegen/fragment.ts';
import type { Fold } from '../../codegen/reducer.ts';
import { scalarArguments } from '../../codegen/scalars.ts';
import { type Item, type PartOf, partCount, partType } from '../../core/dtype.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { promote } from '../../core/promotion.ts';
import { typeOfItem } from '../elementwise/operand.ts';

/** The type of an accumulator: one dtype, or one for each of some named fields. */
export type Fields = DType | Readonly<Record<string, DType>>;

type Returned<D> = D extends ScalarType
  ? Operand<D>
  : { readonly re: Operand<PartOf<D & DType>>; readonly im: Operand<PartOf<D & DType>> };

/** What may stand on the host for an element of type `D`. */
export type HostItem<D> = Item<D & DType> | (D extends 'bool' ? never : number);

/** An accumulator, as the user's functions get it. */
export type Accumulator<F> = F extends DType ? ValueOf<F> : { readonly [K in keyof F]: ValueOf<F[K]> };
type Made<F> = F extends DType ? Returned<F> : { readonly [K in keyof F]: Returned<F[K]> };
type Mapped<I> = { -readonly [K in keyof I]: ValueOf<I[K]> };

/** The arrays that hold what `finish` returned. */
export type Results<R> =
  R extends Value<infer T extends ScalarType>
    ? NDArray<T>
    : R extends { re: Value<infer T extends ScalarType>; im: Value }
      ? NDArray<T extends 'float32' ? 'complex64' : 'complex128'>
      : { readonly [K in keyof R]: Results<R[K]> };

/** An accumulator, and the functions that make and combine it. Each is called once, when it is defined. */
export interface Definition<F extends Fields, I extends readonly DType[], R> {
  /** The accumulator's dtype, or that of each of its fields. */
  readonly dtype: F;
  /** The accumulator of no elements, which changes nothing that it is combined with. */
  readonly identity: NoInfer<F extends DType ? HostItem<F> : { readonly [K in keyof F]: HostItem<F[K]> }>;
  /** The dtypes that operands are converted to. By default there is one operand, of `dtype`. */
  readonly inputs?: I;
  /** Whether `map` is also given the index among the elements that are combined, counted in C order. */
  readonly index?: boolean;
  /** The accumulator of one position. By default it is the operand. */
  readonly map?: NoInfer<(...elements: [...Mapped<I>, index: Value<'int64'>]) => Made<F>>;
  /** Makes one accumulator of two. */
  readonly combine: NoInfer<(a: Accumulator<F>, b: Accumulator<F>) => Made<F>>;
  /** The results that an accumulator stands for. By default they are its fields. */
  readonly finish?: (total: NoInfer<Accumulator<F>>) => R;
}

/** A definition that has been checked, with lists of elements for the user's values and objects. */
export interface Defined extends Fold {
  readonly inputs: readonly DType[];
  readonly usesIndex: boolean;
  readonly outputs: readonly DType[];
  /** The names of the results, unless there is just one without a name. */
  readonly names: Names;
  map(inputs: readonly Element[], index?: Value<'int64'>): Element[];
  finish(fields: readonly Element[]): Element[];
}

type Names = readonly string[] | undefined;
type Loose = Omit<Definition<Fields, readonly DType[], unknown>, 'map' | 'combine' | 'finish'> &
  Partial<Record<'map' | 'combine' | 'finish', (...args: unknown[]) => unknown>>;

const keys = ['dtype', 'identity', 'inputs', 'index', 'map', 'combine', 'finish'];

/** Checks a definition, which may also have `moreKeys`, and traces its functions, which are not called again. */
export function define(call: string, definition: unknown, ...moreKeys: string[]): Defined {
  requireOptions(call, definition, [...keys, ...moreKeys]);
  const { dtype, identity, inputs: listed = [dtype], index = false } = definition as Loose;
  const [map, combine, finish] = functionNames.map((name) => functionOf(call, name, (definition as Loose)[name]));
  const fieldNames = typeof dtype === 'object' && dtype !== null ? Object.keys(dtype) : undefined;
  if (fieldNames?.length === 0 || Array.isArray(dtype)) throw invalid(call, 'a dtype, or some by name', dtype);
  const fields = dtypesOf(call, unpackFields(call, 'dtype', fieldNames, dtype));
  if (fieldNames && !(map && 'inputs' in (definition as Loose))) {
    throw invalid(call, '"inputs" and "map", to fill named fields', definition);
  }
  if (!Array.isArray(listed) || listed.length === 0) throw invalid(call, 'a list of dtypes for "inputs"', listed);
  const inputs = dtypesOf(call, listed);
  checkFlag(call, 'index', index);
  if (!map && (inputs.length > 1 || inputs[0] !== dtype)) throw invalid(call, '"map", for these "inputs"', listed);
  const constants = unpackFields(call, 'identity', fieldNames, identity).map((item, at) => {
    const [type, field] = [typeOfItem(item), fields[at] as DType];
    if (!type || promote(field, type) !== field) throw invalid(call, `a value of ${field} for "identity"`, item);
    return scalarArguments(call, [field], [item as Item]) as number[];
  });

  const fieldsFrom = (source: string, made: unknown): Element[] =>
    unpackFields(call, source, fieldNames, made).map((value, at) =>
      asElement(`${call}'s ${source}`, fields[at] as DType, value),
    );
  const mapping =
    map &&
    traceOnce(`${call}'s map`, index ? [...inputs, 'int64'] : inputs, (elements) =>
      fieldsFrom('map', map(...elements)),
    );
  const combining = traceOnce(`${call}'s combine`, [...fields, ...fields], (both) => {
    const [a, b] = [both.slice(0, fields.length), both.slice(fields.length)];
    return fieldsFrom('combine', combine?.(packFields(fieldNames, a), packFields(fieldNames, b)));
  });
  let names: Names = fieldNames;
  const finishing =
    finish &&
    traceOnce(`${call}'s finish`, fields, (total) => {
      const result = finish(packFields(fieldNames, total));
      names = isElement(result) || typeof result !== 'object' || !result ? undefined : Object.keys(result);
      const values = unpackFields(call, 'finish', names, result);
      if (values.length > 0 && !Array.isArray(result) && values.every(isElement)) return values;
      throw invalid(call, 'a traced value from "finish", or an object of them', result);
    });

  return {
    key: newKey(),
    inputs,
    fields,
    outputs: finishing?.outputs ?? fields,
    names,
    usesIndex: index,
    identity: () =>
      constants.map((parts, at) => elementOf(parts.map((part) => constant(partType(fields[at] as DType), part)))),
    map: (elements, position) =>
      mapping?.inline(index ? [...elements, position as Element] : elements) ?? [...elements],
    combine: (a, b) => combining.inline([...a, ...b]),
    finish: (total) => finishing?.inline(total) ?? [...total],
  };
}

/** The arguments of a call of what was defined: its operands, and then its options, which are not checked. */
export function operandsAndOptions<Options>(
  call: string,
  { inputs }: Defined,
  args: readonly unknown[],
): [unknown[], (Options & { readonly out?: unknown }) | undefined] {
  if (args.length !== inputs.length && args.length !== inputs.length + 1) {
    throw invalid(call, `operands of ${inputs.join(', ')}, and then at most its options`, args);
  }
  return [args.slice(0, inputs.length), args[inputs.length] as Options & object];
}

/** One value as it is, or some as an object with these names. */
export function packFields(names: Names, values: readonly unknown[]): unknown {
  return names ? Object.fromEntries(names.map((name, index) => [name, values[index]])) : values[0];
}

/** The reverse of `packFields`. */
export function unpackFields(call: string, source: string, names: Names, whole: unknown): unknown[] {
  if (!names) return [whole];
  const own = typeof whole === 'object' && whole !== null ? Object.keys(whole) : [];
  if (own.length === names.length && names.every((name) => own.includes(name))) {
    return names.map((name) => (whole as Record<string, unknown>)[name]);
  }
  throw invalid(call, `{ ${names.join(', ')} } from "${source}"`, whole);
}

function dtypesOf(call: string, listed: readonly unknown[]): DType[] {
  return Array.from(listed, (dtype) => {
    checkDType(call, dtype);
    return dtype;
  });
}

function asElement(call: string, dtype: DType, value: unknown): Element {
  const { re, im } = Object(value);
  const parts = partCount(dtype) === 1 ? [value] : [re, im];
  return elementOf(parts.map((part) => valueFrom(call, partType(dtype), part)));
}

const functionNames = ['map', 'combine', 'finish'] as const;

type UserFunction = (...args: unknown[]) => unknown;

/** One of a definition's functions, with the checks that a user's kernel has. Only `combine` is needed. */
function functionOf(call: string, name: (typeof functionNames)[number], fn: unknown): UserFunction | undefined {
  if (typeof fn === 'function') return checked(`${call}'s ${name}`, fn as UserFunction);
  if (fn === undefined && name !== 'combine') return undefined;
  throw invalid(call, `a function for "${name}"`, fn);
}
