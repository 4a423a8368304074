// When attention takes the kernel for one query of each head, and how that is launched.

import type { NDArray } from '@cu/array';
import { overwritingProgram, sizeOf, type Temporaries, vectorLength } from '@cu/array/internal';
import { dtypes } from '@cu/base';
import { warpSize } from '@cu/kernel/internal';
import { type DecodeVariant, decodeKernel, decodeThreads } from './decode-kernel.ts';
import { keyLengthCheck } from './key-length.ts';
import { type PlannedOperand, planInputs } from './operand.ts';
import { call, type Operands, type Plan, type Problem, type Settings } from './problem.ts';

/** Past this many bytes of keys and values for a head, tiles are faster: they read what heads share once, with more blocks. */
const maxHeadBytes = 320 << 10;

/** The plan of a call that suits this kernel. */
export function planDecode(problem: Problem, operands: Operands, settings: Settings): Plan | undefined {
  const { dtype, heads, keys, keyWidth: width } = problem;
  const [batches, rowBytes] = [sizeOf(problem.batch), width * dtypes[dtype].bytes];
  const isSmall = 2 * keys * rowBytes <= maxHeadBytes && batches * heads <= settings.target.multiprocessors;
  const isPlain = !operands.mask && settings.isScaleOrdinary && dtype !== 'float64' && problem.valueWidth === width;
  const fitsWarp = width % vectorLength(dtype) === 0 && width <= warpSize * vectorLength(dtype);
  if (problem.queries > 1 || keys === 0 || !isSmall || !isPlain || !fitsWarp) return undefined;
  if (settings.target.tiling) return undefined;

  const inputs = planInputs(problem, operands, 1);
  const { q, k, v, lengths } = inputs;
  if ([q, k, v].some(({ layout }) => layout.strides[3] !== 1)) return undefined;
  const variant: DecodeVariant = { dtype, width, lengthType: operands.lengths?.dtype };
  const program = overwritingProgram(`${call} decode ${JSON.stringify(variant)}`, () => decodeKernel(variant));
  const size = { grid: [heads, batches], block: decodeThreads } as const;
  const check = variant.lengthType && keyLengthCheck(variant.lengthType, keys);
  const [ofQuery, ofKeys, ofValues, ofLengths] = [strided(q), strided(k), strided(v), lengths && strided(lengths)];

  return (temporaries, given, result, scale, keyCount) => {
    const args = [result, ...ofQuery(temporaries, given.q), ...ofKeys(temporaries, given.k)];
    args.push(...ofValues(temporaries, given.v), heads / problem.keyHeads, scale * Math.LOG2E, keyCount);
    if (ofLengths) args.push(...ofLengths(temporaries, given.lengths as NDArray), check);
    program.launch(temporaries.stream, size, ...args);
  };
}

/** Gives the arguments for an array: itself or its copy, and its strides for a batch, a head and a row. */
function strided({ layout, prepare }: PlannedOperand): (temporaries: Temporaries, x: NDArray) => unknown[] {
  const strides = layout.strides.slice(0, 3).map((stride, axis) => (layout.shape[axis] === 1 ? 0 : stride));
  return (temporaries, x) => [prepare(temporaries, x), ...strides];
}
