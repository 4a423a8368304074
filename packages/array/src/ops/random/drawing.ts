import type { DType } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import type { Sampler } from '../../codegen/random/sampler.ts';
import type { Shape } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import type { Temporaries } from '../../schedule/temporaries.ts';
import { draw } from './draw.ts';
import type { Sequence } from './sequence.ts';

/** One call of a generator that is composed of draws and other operations. */
export interface Drawing {
  readonly call: string;
  readonly temporaries: Temporaries;
  readonly sequence: Sequence;
  /** The options that keep an operation on the call's stream. */
  readonly on: StreamOptions;
}

/** A temporary array of the next values. */
export function drawn<D extends DType>(
  { temporaries, sequence }: Drawing,
  shape: Shape,
  dtype: D,
  sampler: Sampler,
): NDArray<D> {
  const result = temporaries.empty(shape, dtype);
  draw(temporaries.stream, result, sequence, sampler);
  return result;
}
