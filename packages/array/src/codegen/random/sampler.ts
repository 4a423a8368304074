import type { Operand, ScalarType } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import type { Word } from './philox.ts';

/** The random words of one position of a stream. A method that rejects some gets others for each later attempt. */
export type Source = (attempt: Operand<'uint32'>) => Word[];

/** A distribution with its parameters: how random words become elements. */
export interface Sampler {
  /** With the dtype, all that its code depends on. */
  readonly key: string;
  /** How many elements it makes of one position. */
  readonly count: 1 | 2 | 4;
  /** The type of its parameters, and their values. */
  readonly paramType: ScalarType;
  readonly args: readonly (number | bigint)[];
  /** Traces it for one position. */
  sample(source: Source, ...params: AnyValue[]): AnyValue[];
}
