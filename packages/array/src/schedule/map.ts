// Runs a formula over arrays. Every elementwise operation, fused or not, ends here.

import type { DType } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { conversion, type Formula } from '../codegen/formula.ts';
import { type MapLaunch, mapLoopNestOf } from '../codegen/map/kernel.ts';
import { elementLaunch, vectorLaunch } from '../codegen/map/linear.ts';
import { tiledLaunch } from '../codegen/map/tiled.ts';
import { scalarArguments } from '../codegen/scalars.ts';
import type { Item } from '../core/dtype.ts';
import { type NDArray, produce } from '../core/ndarray.ts';
import { clobbers } from '../core/overlap.ts';
import { LayoutCache } from './layout-cache.ts';
import { overwritingProgram, type Program } from './program.ts';

/** The launches of each formula, which differ by the layouts of its arrays. */
const launches = new WeakMap<Formula, LayoutCache<MapLaunch & { readonly program: Program }>>();
const maxLaunches = 512;

/**
 * Writes a formula's results to `outputs`, which have one shape and the formula's dtypes. `inputs` have its dtypes too,
 * and broadcast to that shape. None of this is checked. An input may overlap an output in any way: it is read as it was.
 *
 * Launches are cached by the formula's identity, so callers should reuse the object.
 */
export function applyFormula(
  call: string,
  stream: StreamState,
  formula: Formula,
  outputs: readonly NDArray[],
  inputs: readonly NDArray[],
  scalars: readonly Item[] = [],
): void {
  for (let index = 0; index < inputs.length; index++) {
    const input = inputs[index] as NDArray;
    if (!clobbersAny(outputs, input)) continue;
    using copy = copyOf(stream, input);
    const others = inputs.map((each) => (each === input ? copy : each));
    applyFormula(call, stream, formula, outputs, others, scalars);
    return;
  }
  launchFormula(call, stream, formula, outputs, inputs, scalars);
}

/** As `applyFormula`, without the check for overlap: each output is a new array, or is exactly one of the inputs. */
export function launchFormula(
  call: string,
  stream: StreamState,
  formula: Formula,
  outputs: readonly NDArray[],
  inputs: readonly NDArray[],
  scalars: readonly Item[] = [],
): void {
  const args: NDArray[] = [];
  for (let index = 0; index < outputs.length; index++) args.push(outputs[index] as NDArray);
  for (let index = 0; index < inputs.length; index++) args.push(inputs[index] as NDArray);
  const isEmpty = (outputs[0] as NDArray).form.size === 0;
  const launch = isEmpty ? undefined : (launches.get(formula)?.get(args) ?? planLaunch(formula, args));
  // A bad scalar is refused even if there is nothing to compute.
  if (formula.scalars.length > 0) scalarArguments(call, formula.scalars, scalars, args);
  launch?.program.launchWith(stream, launch.size, args, launch.args);
}

/** Copies `from`, which broadcasts to the shape of `to`, has its dtype, and does not overlap it. */
export function copyElements(stream: StreamState, to: NDArray, from: NDArray): void {
  // A bool is any byte in memory, and is copied as it is.
  const dtype = to.dtype === 'bool' ? 'uint8' : to.dtype;
  launchFormula('copy', stream, conversion([dtype]), [to], [from]);
}

/** A contiguous copy of `x`. */
export function copyOf<D extends DType>(stream: StreamState, x: NDArray<D>): NDArray<D> {
  return produce(stream, x.shape, x.dtype, (copy) => copyElements(stream, copy, x));
}

function clobbersAny(outputs: readonly NDArray[], input: NDArray): boolean {
  for (let index = 0; index < outputs.length; index++) if (clobbers(outputs[index] as NDArray, input)) return true;
  return false;
}

function planLaunch(formula: Formula, arrays: readonly NDArray[]) {
  const nest = mapLoopNestOf(formula, arrays);
  const launch = tiledLaunch(formula, nest) ?? vectorLaunch(formula, nest) ?? elementLaunch(formula, nest);
  const cache = launches.get(formula) ?? new LayoutCache(maxLaunches);
  launches.set(formula, cache);
  return cache.set(arrays, { ...launch, program: overwritingProgram(launch.key, launch.trace) });
}
