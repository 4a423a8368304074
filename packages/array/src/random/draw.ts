// The kernel that fills an array. Each element's value follows from its place in C order, not from the thread that makes it.

import {
  blockIdx,
  type ConstPointer,
  gridDim,
  type ParamType,
  type Pointer,
  range,
  type ScalarType,
  type TracedKernel,
  threadIdx,
  type Value,
  when,
} from '@cu/kernel';
import { type AnyValue, libraryKernel, toWords, valueFrom } from '@cu/kernel/internal';
import { Addressing } from '../device/addressing.ts';
import { dtypes } from '../dtype.ts';
import { collapse } from '../layout.ts';
import type { NDArray } from '../ndarray.ts';
import { limitsOf, type Place } from '../place.ts';
import { program } from '../program.ts';
import { philox, type Word } from './philox.ts';
import type { Sampler, Source } from './sampler.ts';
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
export function draw(place: Place, out: NDArray, sequence: Sequence, sampler: Sampler): void {
  if (out.size === 0) return;
  const length = Math.ceil(out.size / sampler.count);
  const addressing = addressingOf(out, sampler.count);
  const isCaptured = place.capture !== undefined;
  const drawing = program(`random ${sampler.key} ${out.dtype} ${addressing?.key} ${isCaptured}`, () =>
    trace(out.dtype as ScalarType, sampler, addressing, isCaptured),
  );
  const grid = Math.min(Math.ceil(length / block), blocksPerMultiprocessor * limitsOf(place).multiprocessors);
  const { seed, substream } = sequence;
  const rest = [...sampler.args, ...(addressing?.args ?? [])];
  sequence.take(place, length, ({ position, origin = null }) =>
    drawing.launch(place, { grid, block }, out, out.size, seed, substream, position, origin, ...rest),
  );
}

/** Nothing if each `count` elements can be stored as a vector. */
function addressingOf(out: NDArray, count: number): Addressing | undefined {
  if (out.isContiguous && out.pointer % Math.min(16, count * dtypes[out.dtype].bytes) === 0) return undefined;
  const { shape, strides } = collapse(out.shape, [out.strides]);
  return new Addressing(shape, strides);
}

function trace(
  type: ScalarType,
  sampler: Sampler,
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
    const length = size.add(count - 1).shr(Math.log2(count));
    range(first, length, gridDim.x.mul(block).to('uint64'), (group) => {
      const source: Source = (attempt) =>
        philox([...toWords([start.add(group)]), substream, valueFrom('random', 'uint32', attempt)], toWords([seed]));
      const values = sampler.sample(source, ...rest.slice(0, args.length)).map((value) => value.to(type));
      const index = group.mul(count);
      const storeEach = (): void => {
        for (const [k, value] of values.entries()) {
          const own = index.add(k);
          when(own.lt(size), () => out.set(addressing?.offsets(rest.slice(args.length), own)[0] ?? own, value));
        }
      };
      if (addressing) storeEach();
      else when(index.add(count).le(size), () => out.store(index, values), storeEach);
    });
  };
  return libraryKernel(`random_${sampler.key}`, types, body, { block });
}
