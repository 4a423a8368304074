// The parameters of a tile kernel: those of any kernel, and arrays.

import { invalid } from '@cu/base';
import type { DeviceBuffer } from '@cu/context';
import { type ScalarType, scalarTypes } from '../emit/types.ts';
import type { LaunchArguments, ParamType, TracedParam } from '../language/params.ts';
import type { ConstTracedArray, TracedArray } from './language/traced-array.ts';

interface Ranks {
  '[]': 1;
  '[][]': 2;
  '[][][]': 3;
  '[][][][]': 4;
  '[][][][][]': 5;
}

/** The type of a tile kernel's parameter. An array has `[]` for each axis, as in `'const float16[][]'`. */
export type TileParamType = ParamType | `${'const ' | ''}${ScalarType}${keyof Ranks}`;

/** What an array parameter takes: an `NDArray`, a `DeviceBuffer` as a vector, or a buffer with a shape. */
export type ArrayArgument<T extends ScalarType = ScalarType> =
  | {
      readonly dtype: T;
      readonly shape: readonly number[];
      readonly strides: readonly number[];
      readonly offset: number;
    }
  | (DeviceBuffer & { readonly dtype: T })
  | {
      readonly buffer: DeviceBuffer & { readonly dtype: T };
      readonly shape: readonly number[];
      /** In elements. By default there are no gaps. */
      readonly strides?: readonly number[];
    };

type RankOf<Rest> = Ranks[`[${Rest & string}` & keyof Ranks];

type TracedTileParam<P> = P extends `const ${infer T extends ScalarType}[${infer Rest}`
  ? ConstTracedArray<T, RankOf<Rest>>
  : P extends `${infer T extends ScalarType}[${infer Rest}`
    ? TracedArray<T, RankOf<Rest>>
    : TracedParam<P>;

/** What a tile kernel's body is given. */
export type TracedTileParams<P extends readonly TileParamType[]> = { -readonly [I in keyof P]: TracedTileParam<P[I]> };

type TileArgument<P> = P extends `const ${infer Rest}[${string}`
  ? TileArgument<`${Rest}[]`>
  : P extends `${infer T extends ScalarType}[${string}`
    ? ArrayArgument<T>
    : LaunchArguments<[P & ParamType]>[0];

/** What a tile kernel's `launch` is given. */
export type TileArguments<P extends readonly TileParamType[]> = { -readonly [I in keyof P]: TileArgument<P[I]> };

/** An array parameter, understood. */
export interface ArrayParam {
  /** Its place among all the parameters. */
  readonly index: number;
  readonly type: ScalarType;
  readonly rank: number;
  readonly isConst: boolean;
}

const maxRank = 5;

/** Finds the arrays among some parameters. In `plainTypes`, each has become a pointer. */
export function parseParams(types: readonly TileParamType[]): { plainTypes: ParamType[]; arrays: ArrayParam[] } {
  const arrays: ArrayParam[] = [];
  const plainTypes = Array.from(types, (written, index) => {
    if (typeof written !== 'string' || !written.includes('[')) return written as ParamType;
    const [, constness = '', type = '', brackets = ''] = /^(const )?(\w+)((?:\[\])+)$/.exec(written) ?? [];
    const rank = brackets.length / 2;
    if (!Object.hasOwn(scalarTypes, type) || rank > maxRank) {
      const remedy = `An array has the type of one number, and [] for each of up to ${maxRank} axes, as in const float16[][].`;
      throw invalid('tileKernel', `a type for parameter ${index + 1}`, written, remedy);
    }
    arrays.push({ index, type: type as ScalarType, rank, isConst: constness !== '' });
    return `${constness}${type}*` as ParamType;
  });
  return { plainTypes, arrays };
}
