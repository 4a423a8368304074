// The user's own reductions.

import { checkOptions, invalid } from '@cu/context/internal';
import { cudaError } from '@cu/driver/internal';
import { convertElement, type Element } from '../device/element.ts';
import type { Formula } from '../device/formula.ts';
import type { DType, Item } from '../dtype.ts';
import { fusing } from '../elementwise/fusing.ts';
import { typeOfItem } from '../elementwise/operand.ts';
import { castsSameKind } from '../elementwise/promotion.ts';
import { broadcastShapes } from '../layout.ts';
import { isNDArray, type NDArray } from '../ndarray.ts';
import { placeOf } from '../place.ts';
import { closingWith, commonKeys } from './closings.ts';
import {
  type Accumulator,
  apart,
  type DefaultInputs,
  type Definition,
  define,
  type Fields,
  type HostItem,
  type Results,
  together,
} from './definition.ts';
import type { AxisOptions } from './methods.ts';
import { reduceFormula } from './reduce-formula.ts';
import type { Reducer } from './reducer.ts';

/** A reduction of operands of dtypes `I`, which gives `R`. */
export type Reduction<I extends readonly DType[], R> = (
  ...args: [...{ [K in keyof I]: NDArray | HostItem<I[K]> }, options?: AxisOptions & { readonly out?: R }]
) => R;

const call = 'cu.reduction';

/**
 * Makes a reduction from functions of `@cu/kernel` values. `combine` must be associative and commutative, as far as
 * rounding allows. The reduction takes its operands, which broadcast together, and then the options of `sum`.
 *
 * ```ts
 * const distance = cu.reduction({
 *   inputs: ['float32', 'float32'],
 *   dtype: 'float32',
 *   identity: 0,
 *   map: (a, b) => a.sub(b).abs(),
 *   combine: (a, b) => a.add(b),
 * });
 * distance(points, origin, { axis: 1 });
 * ```
 */
export function reduction<
  const F extends Fields,
  const I extends readonly DType[] = DefaultInputs<F>,
  R = Accumulator<F>,
>(definition: Definition<F, I, R>): Reduction<I, Results<R>> {
  const defined = define(call, definition);
  const { key, inputs: types, outputs, names, usesIndex } = defined;
  const reducer: Reducer = {
    inputs: types,
    start: { key, usesIndex, evaluate: (elements, _, index) => defined.map(elements, index) },
    fold: defined,
    finish: { key, evaluate: defined.finish },
    outputs,
  };
  const formulas = new Map<string, Formula>();

  return (...args: unknown[]) => {
    if (args.length !== types.length && args.length !== types.length + 1) {
      throw invalid(call, `operands of ${types.join(', ')}, and then at most its options`, args);
    }
    const [operands, options] = [args.slice(0, types.length), args[types.length] as AxisOptions & { out?: unknown }];
    checkOptions(call, options, commonKeys);
    const out = options?.out === undefined ? [] : (apart(call, 'out', names, options.out) as NDArray[]);
    const closing = closingWith(call, reducer, options ?? {});
    if (fusing.recording) return together(names, fusing.recording.close(closing, operands, out, options)) as Results<R>;

    const place = placeOf(call, [...operands, ...out], options);
    const signature = operands.map((operand) => (isNDArray(operand) ? operand.dtype : typeOfItem(operand))).join();
    const formula = formulas.get(signature) ?? gathering(operands, types);
    formulas.set(signature, formula);

    const inputs = operands.filter(isNDArray);
    const results = reduceFormula(place, formula, {
      shape: broadcastShapes(
        call,
        inputs.map(({ shape }) => shape),
      ),
      inputs,
      scalars: operands.filter((operand) => !isNDArray(operand)) as Item[],
      closings: [closing],
      out,
    });
    return together(names, results) as Results<R>;
  };
}

/** The formula that turns arrays and host items like these into elements of `types`. */
function gathering(operands: readonly unknown[], types: readonly DType[]): Formula {
  const sources = types.map((type, index) => {
    const operand = operands[index];
    if (isNDArray(operand)) {
      if (castsSameKind(operand.dtype, type)) return operand.dtype;
      const problem = `${call} takes ${type} for operand ${index + 1}, and was given ${operand.dtype}.`;
      throw cudaError('CU_WRONG_DTYPE', problem, 'Convert it with astype().');
    }
    if (typeOfItem(operand)) return undefined;
    throw invalid(call, `an array or a value for operand ${index + 1}`, operand);
  });
  return {
    key: `${sources} gathered as ${types}`,
    inputs: sources.filter((source) => source !== undefined),
    scalars: types.filter((_, index) => !sources[index]),
    outputs: types,
    evaluate: ([...inputs], [...scalars]) =>
      types.map((type, index) => convertElement((sources[index] ? inputs : scalars).shift() as Element, type)),
  };
}
