// The kernel that fills an array. Each element's value follows from its place in C order, not from the thread that makes it.

import { dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import {
  blockIdx,
  type ConstPointer,
  gridDim,
  type ParamType,
  type Pointer,
  range,
  type ScalarType,
  select,
  type TracedKernel,
  threadIdx,
  type Value,
  when,
} from '@cu/kernel';
import { type AnyValue, libraryKernel, toWords, valueFrom } from '@cu/kernel/internal';
import { Addressing } from '../../codegen/addressing.ts';
import { philox, type Sampler, type Source, type Word } from '../../codegen/random/sampler.ts';
import { vectorLength } from '../../core/dtype.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { limitsOf } from '../../schedule/limits.ts';
import { overwritingProgram } from '../../schedule/program.ts';
import type { Sequence } from './sequence.ts';

const block = 256;
const blocksPerMultiprocessor = 64;

type Long = Value<'uint64'>;
type Params = [
  out: Pointer,
  size: Long,
  seed: Long,
  substream: Word,
  position: Long,
  origin: ConstPointer<'uint64'>,
  ...ofSamplerAndAddressing: AnyValue[],
];

/** Fills `out` with the next values of a sequence. */
export function draw(stream: StreamState, out: NDArray, sequence: Sequence, sampler: Sampler): void {
  if (out.size === 0) return;
  const perThread = Math.min(sampler.count, vectorLength(out.dtype));
  const addressing = addressingOf(out, perThread);
  const isCaptured = stream.isCapturing;
  const drawing = overwritingProgram(`random ${sampler.key} ${out.dtype} ${addressing?.key} ${isCaptured}`, () =>
    trace(out.dtype as ScalarType, sampler, perThread, addressing, isCaptured),
  );
  const grid = Math.min(
    Math.ceil(out.size / perThread / block),
    blocksPerMultiprocessor * limitsOf(stream).multiprocessors,
  );
  const { seed, substream } = sequence;
  const rest = [...sampler.args, ...(addressing?.args ?? [])];
  sequence.take(stream, Math.ceil(out.size / sampler.count), ({ position, origin = null }) =>
    drawing.launch(stream, { grid, block }, out, out.size, seed, substream, position, origin, ...rest),
  );
}

/** Nothing if each `count` elements can be stored as a vector. */
function addressingOf(out: NDArray, count: number): Addressing | undefined {
  if (out.isContiguous && out.address % (count * dtypes[out.dtype].bytes) === 0) return undefined;
  return Addressing.of(out);
}

function trace(
  type: ScalarType,
  sampler: Sampler,
  perThread: number,
  addressing: Addressing | undefined,
  isCaptured: boolean,
): TracedKernel {
  const { count, args, paramType } = sampler;
  const types: ParamType[] = [`${type}*`, 'uint64', 'uint64', 'uint32', 'uint64', 'const uint64*'];
  types.push(...args.map(() => paramType), ...(addressing?.params ?? []));

  const body = (...params: unknown[]): void => {
    const [out, size, seed, substream, position, origin, ...rest] = params as Params;
    const start = isCaptured ? position.add(origin.at(0)) : position;
    const first = blockIdx.x.mulAdd(block, threadIdx.x).to('uint64');
    range(first.mul(perThread), size, gridDim.x.mul(block * perThread).to('uint64'), (index) => {
      const counter = toWords([start.add(index.shr(Math.log2(count)))]);
      const source: Source = (attempt) =>
        philox([...counter, substream, valueFrom('random', 'uint32', attempt)], toWords([seed]));
      const all = sampler.sample(source, ...rest.slice(0, args.length)).map((value) => value.to(type));
      const values = perThread === count ? all : halfAt(index, all);
      const storeEach = (): void => {
        for (const [k, value] of values.entries()) {
          const own = index.add(k);
          when(own.lt(size), () => out.set(addressing?.offsets(rest.slice(args.length), own)[0] ?? own, value));
        }
      };
      if (addressing) storeEach();
      else when(index.add(perThread).le(size), () => out.store(index, values), storeEach);
    });
  };
  return libraryKernel(`random_${sampler.key}`, types, body, { block });
}

/** Two threads share a position whose values fill two vectors, since a warp stores faster with no gaps between its lanes. */
function halfAt(index: Long, values: readonly AnyValue[]): AnyValue[] {
  const half = values.length / 2;
  const isFirst = index.and(half).eq(0);
  return values.slice(0, half).map((value, k) => select(isFirst, value, values[half + k] as AnyValue));
}
