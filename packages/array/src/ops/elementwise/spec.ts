// Turns an entry of table.ts into an `Operation`.

import { type CudaError, cudaError, type DType, dtypes, isHalf } from '@cu/base';
import type { AnyValue } from '@cu/kernel/internal';
import { type ComplexValue, convertElement, type Element } from '../../codegen/element.ts';
import { type Argument, cast, type Operation, step, type Term } from '../../codegen/expression.ts';
import { isWeak } from '../../core/promotion.ts';
import { outcomes, rules } from './rules.ts';

/** Traces an operation for one position. One with a single operand ignores `b`. */
export type Code<E> = (a: E, b: E) => Element | Element[];

/** An operation: its dtypes, and its code for each kind of them that it takes. The most specific code is used. */
export interface OperationSpec {
  readonly rule: keyof typeof rules;
  /** One for each result. By default there is one, of the dtype that is computed in. */
  readonly results?: readonly (keyof typeof outcomes)[];
  readonly bool?: Code<AnyValue>;
  readonly integer?: Code<AnyValue>;
  /** Whether its code takes halves as they are. If not, it is given them as float32. */
  readonly takesHalves?: boolean;
  /** Whether it also takes two halves that are packed in one value, and gives each the same bits. */
  readonly takesPairs?: boolean;
  readonly float?: Code<AnyValue>;
  readonly complex?: Code<ComplexValue>;
  /** For integers, floats and complex numbers. */
  readonly number?: Code<Element>;
  readonly any?: Code<Element>;
  /** What to do about a dtype that it does not take. */
  readonly remedy?: string;
}

/** The operation that a spec describes. */
export function fromSpec(name: string, spec: OperationSpec): Operation {
  return {
    name,
    build(...args) {
      const dtype = rules[spec.rule](...args.map(({ type }) => type));
      const code = codeFor(spec, dtype);
      if (!code) throw wrongDTypes(name, args, spec.remedy);
      const results = (spec.results ?? ['same' as const]).map((outcome) => outcomes[outcome](dtype));
      const operands = args.map((arg) => cast(arg, dtype));
      if (!spec.takesHalves) return computed(name, results, operands, code);
      const evaluate = (...elements: Element[]) => [code(...(elements as [never, never]))].flat();
      return step(`${name} ${results}`, results, operands, evaluate, spec.takesPairs && isHalf(dtype));
    },
  };
}

/** A step whose code is given halves as float32, and whose results are rounded to `types`. */
export function computed(
  name: string,
  types: readonly DType[],
  args: readonly Term[],
  code: (...elements: never[]) => Element | Element[],
): Term[] {
  const widened = args.map((arg) => (isHalf(arg.type) ? cast(arg, 'float32') : arg));
  return step(`${name} ${types}`, types, widened, (...elements) =>
    [code(...(elements as never[]))].flat().map((result, output) => {
      const type = types[output] as DType;
      return isHalf(type) ? convertElement(result, type) : result;
    }),
  );
}

/** The error for operands that an operation does not take. */
export function wrongDTypes(name: string, args: readonly Argument[], remedy = 'Convert with astype().'): CudaError {
  const given = args.map(({ type }) => (isWeak(type) ? weakNames[type] : type));
  return cudaError('CU_WRONG_DTYPE', `${name} is not defined for ${given.join(' and ')}.`, remedy);
}

const weakNames = { int: 'a whole number', float: 'a number that is not whole', complex: 'a complex number' };

function codeFor(spec: OperationSpec, dtype: DType): Code<never> | undefined {
  const { kind } = dtypes[dtype];
  if (kind === 'bool') return spec.bool ?? spec.any;
  return spec[kind === 'int' || kind === 'uint' ? 'integer' : kind] ?? spec.number ?? spec.any;
}
