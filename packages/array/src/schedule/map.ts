// Runs a formula over arrays. Every elementwise operation, fused or not, ends here.

import { skewOf } from '../core/alignment.ts';
import type { Formula } from '../codegen/formula.ts';
import { scalarArguments } from '../codegen/scalars.ts';
import type { DType, Item } from '../core/dtype.ts';
import { type Shape, sameShape } from '../core/layout.ts';
import type { Form, NDArray } from '../core/ndarray.ts';
import { type Place, produce } from '../core/place.ts';
import { elementLaunch, vectorLaunch } from '../codegen/map/linear.ts';
import { tiledLaunch } from '../codegen/map/tiled.ts';
import { type Launch, walkOf } from '../codegen/map/loop-nest.ts';
import { clobbers } from '../core/overlap.ts';

/** A launch, and the layouts of the arrays that it was worked out for. */
interface Remembered extends Launch {
  readonly forms: readonly Form[];
  readonly skews: readonly number[];
}

const [maxSizes, maxLaunchesOfSize] = [64, 8];

/** By formula and count of positions. Working a launch out costs as much as the launch itself. */
const launches = new WeakMap<Formula, Map<number, Remembered[]>>();

/**
 * Writes a formula's results to `outputs`, which have one shape and the formula's dtypes. `inputs` have its dtypes too,
 * and broadcast to that shape. None of this is checked. An input may overlap an output in any way: it is read as it was.
 *
 * Launches are remembered by the formula's identity, so keep the object where you can.
 */
export function applyFormula(
  call: string,
  place: Place,
  formula: Formula,
  outputs: readonly NDArray[],
  inputs: readonly NDArray[],
  scalars: readonly Item[] = [],
): void {
  for (let index = 0; index < inputs.length; index++) {
    const input = inputs[index] as NDArray;
    if (!clobbersAny(outputs, input)) continue;
    using copy = copyOf(place, input);
    const others = inputs.map((each) => (each === input ? copy : each));
    applyFormula(call, place, formula, outputs, others, scalars);
    return;
  }
  launchFormula(call, place, formula, outputs, inputs, scalars);
}

/** As `applyFormula`, for outputs that are known to overlap no input but by being it, as new arrays are. */
export function launchFormula(
  call: string,
  place: Place,
  formula: Formula,
  outputs: readonly NDArray[],
  inputs: readonly NDArray[],
  scalars: readonly Item[] = [],
): void {
  const args: unknown[] = [];
  for (let index = 0; index < outputs.length; index++) args.push(outputs[index]);
  for (let index = 0; index < inputs.length; index++) args.push(inputs[index]);
  const launch = (outputs[0] as NDArray).size > 0 ? launchFor(formula, args as NDArray[]) : undefined;
  // A bad scalar is refused even if there is nothing to compute.
  scalarArguments(call, formula.scalars, scalars, args);
  if (!launch) return;
  for (let index = 0; index < launch.args.length; index++) args.push(launch.args[index]);
  launch.program.launch(place, launch.size, ...args);
}

const identities: Partial<Record<DType, Formula>> = {};

/** Copies `from`, which broadcasts to the shape of `to`, has its dtype, and does not overlap it. */
export function copyElements(place: Place, to: NDArray, from: NDArray): void {
  // A bool is any byte in memory, and is copied as it is.
  const dtype = to.dtype === 'bool' ? 'uint8' : to.dtype;
  identities[dtype] ??= {
    key: `copy ${dtype}`,
    inputs: [dtype],
    scalars: [],
    outputs: [dtype],
    evaluate: (x) => [...x],
  };
  launchFormula('copy', place, identities[dtype], [to], [from]);
}

/** A contiguous copy of `x`, or of `x` broadcast to `shape`. */
export function copyOf<D extends DType>(place: Place, x: NDArray<D>, shape: Shape = x.shape): NDArray<D> {
  return produce(place, shape, x.dtype, (copy) => copyElements(place, copy, x));
}

function clobbersAny(outputs: readonly NDArray[], input: NDArray): boolean {
  for (let index = 0; index < outputs.length; index++) if (clobbers(outputs[index] as NDArray, input)) return true;
  return false;
}

function launchFor(formula: Formula, arrays: readonly NDArray[]): Launch {
  const known = launches.get(formula)?.get((arrays[0] as NDArray).size);
  for (let index = 0; known && index < known.length; index++) {
    if (fits(known[index] as Remembered, arrays)) return known[index] as Remembered;
  }
  return remember(formula, arrays);
}

function fits({ forms, skews }: Remembered, arrays: readonly NDArray[]): boolean {
  for (let index = 0; index < forms.length; index++) {
    const x = arrays[index] as NDArray;
    const form = forms[index] as Form;
    if (x.form !== form && !(sameShape(x.shape, form.shape) && sameShape(x.strides, form.strides))) return false;
    if (skewOf(x) !== skews[index]) return false;
  }
  return true;
}

function remember(formula: Formula, arrays: readonly NDArray[]): Launch {
  const walk = walkOf(formula, arrays);
  const { program, size, args } =
    tiledLaunch(formula, walk) ?? vectorLaunch(formula, walk) ?? elementLaunch(formula, walk);
  const launch = { program, size, args, forms: arrays.map((x) => x.form), skews: arrays.map(skewOf) };
  const bySize = launches.get(formula) ?? new Map<number, Remembered[]>();
  const count = (arrays[0] as NDArray).size;
  if (bySize.size === maxSizes && !bySize.has(count)) bySize.clear();
  bySize.set(count, [launch, ...(bySize.get(count) ?? []).slice(0, maxLaunchesOfSize - 1)]);
  launches.set(formula, bySize);
  return launch;
}
