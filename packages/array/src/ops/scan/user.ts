// The user's own scans.

import { checkOptions, type DType } from '@cu/base';
import { convertElement, type Element, elementsOf, partsOf } from '../../codegen/element.ts';
import type { Scanner, State } from '../../codegen/scan/scanner.ts';
import { checkNoExtra } from '../../core/arguments.ts';
import { flagOf } from '../../core/checks.ts';
import { chooseStream } from '../../core/choose-stream.ts';
import { partTypes } from '../../core/dtype.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { applyScan } from '../../schedule/scan.ts';
import { Temporaries } from '../../schedule/temporaries.ts';
import { checkDeclared, typeOfOperand } from '../elementwise/operand.ts';
import {
  type Accumulator,
  type Defined,
  type Definition,
  define,
  type Fields,
  type HostItem,
  operandsAndOptions,
  packFields,
  type Results,
  unpackFields,
} from '../reduce/definition.ts';
import type { ScanOptions } from './methods.ts';

/** A scan of operands of dtypes `I`, which gives `R`. */
export type Scan<I extends readonly DType[], R> = (
  ...args: [...{ [K in keyof I]: NDArray | HostItem<I[K]> }, options?: ScanOptions & { readonly out?: R }]
) => R;

interface Exclusion {
  /** Whether each result leaves out the element at its own position, so that the first is the identity's. */
  readonly exclusive?: boolean;
}

const call = 'cu.scan';

/**
 * Makes a scan from functions of `@cu/kernel` values. `combine` must be associative, as far as rounding allows. It need
 * not be commutative: its first argument stands for the earlier elements. The scan takes its operands, which broadcast
 * together, and then `{ axis, out, stream }`.
 *
 * ```ts
 * const runningMax = cu.scan({ dtype: 'float32', identity: -Infinity, combine: (a, b) => a.max(b) });
 * runningMax(prices, { axis: 1 });
 * ```
 *
 * `identity` must change nothing that it is combined with, on either side. The `index` that `map` gets counts along the
 * axis. With `exclusive`, each result leaves out its own element, so the first is that of `identity`.
 *
 * An accumulator with several fields can express a recurrence or a segmented sum. For `y[i] = a[i] * y[i - 1] + b[i]`,
 * combine `{ a, b }` as `{ a: first.a * next.a, b: first.b * next.a + next.b }`. For a sum that restarts at each flag,
 * carry the flag beside the sum, and keep only the later sum where the later flag is set.
 */
export function scan<
  const F extends Fields,
  const I extends readonly DType[] = readonly [F & DType],
  R = Accumulator<F>,
>(definition: Definition<F, I, R> & Exclusion, ...extra: []): Scan<I, Results<R>> {
  checkNoExtra(call, extra);
  const defined = define(call, definition, 'exclusive');
  const exclusive = flagOf(call, 'exclusive', definition.exclusive);
  const { inputs: types, names } = defined;

  return (...args: unknown[]) => {
    const [operands, options] = operandsAndOptions<ScanOptions>(call, defined, args);
    checkOptions(call, options, ['axis', 'out', 'stream']);
    const outs = options?.out === undefined ? undefined : (unpackFields(call, 'out', names, options.out) as NDArray[]);
    const stream = chooseStream(call, [...operands, ...(outs ?? [])], options);
    using temporaries = new Temporaries(stream);
    const inputs = types.map((type, index) => inputOf(temporaries, operands[index], type, index));
    const scanner = scannerFor(defined, inputs, exclusive);
    return packFields(names, applyScan(call, stream, scanner, inputs, options?.axis, outs)) as Results<R>;
  };
}

function inputOf(temporaries: Temporaries, operand: unknown, type: DType, index: number): NDArray {
  checkDeclared(call, typeOfOperand(call, operand), index, type);
  return isNDArray(operand) ? operand : temporaries.upload(call, { shape: [], items: [operand] }, type);
}

function scannerFor(defined: Defined, arrays: readonly NDArray[], isExclusive: boolean): Scanner {
  const inputs = arrays.map(({ dtype }) => dtype);
  const { key, fields, outputs, usesIndex } = defined;
  const fieldsOf = (state: State): Element[] => elementsOf(fields, state);
  const converted = (element: Element, index: number): Element =>
    convertElement(element, defined.inputs[index] as DType);
  return {
    key: `${key} ${inputs}`,
    inputs,
    outputs,
    types: partTypes(fields),
    isExclusive,
    usesIndex,
    identity: () => defined.identity().flatMap(partsOf),
    map: (elements, position) => defined.map(elements.map(converted), position).flatMap(partsOf),
    combine: (earlier, later) => defined.combine(fieldsOf(earlier), fieldsOf(later)).flatMap(partsOf),
    finish: (state) => defined.finish(fieldsOf(state)),
  };
}
