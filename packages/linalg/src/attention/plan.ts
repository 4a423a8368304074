// From a checked call of `attention` to the launches of its tile kernels.

import type { NDArray } from '@cu/array';
import { contiguousStrides, sizeOf } from '@cu/array/internal';
import { cudaError, dtypes, hasCode } from '@cu/base';
import type { ArrayLayout } from '@cu/kernel/internal';
import type { Target } from '../target.ts';
import { planTileLaunch, type TileLaunch } from '../tile-launch.ts';
import { attentionKernel, maxParts, mergeKernel, scoreType, type Variant } from './kernel.ts';
import { keyLengthCheck } from './key-length.ts';
import { type PlannedOperand, planInputs } from './operand.ts';
import { call, type Operands, type Plan, type Problem, type Settings } from './problem.ts';
import { chooseTiling } from './tiling.ts';

/** A shorter part of the keys would cost more to merge than it saves. */
const minPartKeys = 256;
/** The kernel that merges takes about as long as this many steps over tiles of keys, so the parts must save as many. */
const mergeSteps = 3;
const mergeWidth = 32;

const contiguous = (shape: readonly number[]): ArrayLayout => ({
  shape,
  strides: contiguousStrides(shape),
  misalignment: 0,
});

/** For a result that is not empty. */
export function planTiles(problem: Problem, operands: Operands, settings: Settings): Plan {
  const { dtype, batch, keyHeads, keys, keyWidth, valueWidth } = problem;
  const { mask, lengths } = operands;
  const { target } = settings;
  // With one query for each head, the heads that share keys become the rows of one tile, which reads those keys once.
  const group = problem.queries === 1 ? problem.heads / keyHeads : 1;
  const [batches, heads, queries] = [sizeOf(batch), problem.heads / group, problem.queries * group];
  const inputs = planInputs(problem, operands, group);
  const [hasRows, hasColumns] = (inputs.mask?.layout.shape.slice(2) ?? []).map((length) => length > 1) as [
    boolean,
    boolean,
  ];
  const maskBytes = mask && hasRows && hasColumns ? dtypes[mask.dtype].bytes : 0;
  const tiling = chooseTiling({ dtype, heads: batches * heads, queries, keyWidth, valueWidth, maskBytes }, target);
  const tiles = batches * heads * Math.ceil(queries / tiling.queries);
  const slots = target.multiprocessors * (tiling.options.blocksPerMultiprocessor ?? 1);
  const mostParts = Math.max(1, Math.floor(Math.min(maxParts, slots / tiles, keys / minPartKeys)));
  const steps = Math.ceil(keys / tiling.keys);
  const parts = steps - Math.ceil(steps / mostParts) >= mergeSteps ? mostParts : 1;
  const variant: Variant = {
    tiling,
    dtype,
    isCausal: settings.isCausal && problem.queries > 1,
    mask: mask && { dtype: mask.dtype, hasRows, hasColumns },
    length: lengths?.dtype ?? (settings.hasKeyLength ? 'host' : undefined),
    scalesFirst: !settings.isScaleOrdinary || (mask !== undefined && mask.dtype !== 'bool'),
    hasParts: parts > 1,
  };

  const rows = [batches, heads, queries];
  const widths = [valueWidth, 1, 1];
  const outputs =
    parts > 1 ? widths.map((width) => contiguous([parts, ...rows, width])) : [contiguous([...rows, valueWidth])];
  const named = Object.entries(inputs) as [keyof Operands, PlannedOperand][];
  const layouts = [...outputs, ...named.map(([, { layout }]) => layout)];
  const key = `${call} ${JSON.stringify(variant)}`;
  const attend = refusingWideHeads(problem, target, () =>
    planTileLaunch(key, () => attentionKernel(variant), layouts, tiles * parts, target),
  );
  const merge = parts > 1 ? planMerge(problem, sizeOf(rows), parts, target) : undefined;
  const checks = lengths ? [keyLengthCheck(lengths.dtype, keys)] : [];

  return (temporaries, given, result, scale, keyCount) => {
    const { stream } = temporaries;
    const read = named.map(([name, { prepare }]) => prepare(temporaries, given[name] as NDArray));
    const written = merge ? outputs.map(({ shape }) => temporaries.empty(shape, scoreType(dtype))) : [result];
    attend(stream, [...written, ...read], [scale, keyCount, ...checks]);
    merge?.(stream, [result, ...written], [Math.LOG2E * (variant.scalesFirst ? 1 : scale)]);
  };
}

/** Only the tile compiler knows exactly how much shared memory a kernel takes, and its remedy is of no use to our caller. */
function refusingWideHeads(
  { dtype, keyWidth, valueWidth }: Problem,
  target: Target,
  plan: () => TileLaunch,
): TileLaunch {
  try {
    return plan();
  } catch (error) {
    if (!hasCode(error, 'CU_INVALID_TRACE') || !error.message.includes('of shared memory')) throw error;
    throw cudaError(
      'CU_INVALID_ARGUMENT',
      `${call} cannot fit keys ${keyWidth} wide and values ${valueWidth} wide of ${dtype} in the shared memory of sm_${target.architecture}.`,
      'Convert the arrays to float32 with astype(), or use matmul and softmax.',
    );
  }
}

function planMerge({ dtype, valueWidth }: Problem, rows: number, parts: number, target: Target) {
  const ofParts = (width: number): ArrayLayout => ({
    shape: [rows, parts, width],
    strides: [width, rows * width, 1],
    misalignment: 0,
  });
  const layouts = [contiguous([rows, valueWidth]), ofParts(valueWidth), ofParts(1), ofParts(1)];
  const tiles = rows * Math.ceil(valueWidth / mergeWidth);
  return planTileLaunch(`${call} merge ${dtype}`, () => mergeKernel(dtype, mergeWidth), layouts, tiles, target);
}
