// The TypeScript signatures that follow from a table of functions.

import type { DriverFunction } from './functions.ts';
import type { Param } from './params.ts';

type TypesOf<Params, Out extends boolean> = Params extends readonly [infer First, ...infer Rest]
  ? First extends Param<infer T, Out>
    ? [T, ...TypesOf<Rest, Out>]
    : TypesOf<Rest, Out>
  : [];

// biome-ignore lint/suspicious/noConfusingVoidType: it becomes a function's return type
type Result<Outputs> = Outputs extends [] ? void : Outputs extends [infer Only] ? Only : Outputs;

/** A table of functions, as methods. */
export type Methods<Table extends Readonly<Record<string, DriverFunction>>> = {
  readonly [Name in keyof Table]: (
    ...args: TypesOf<Table[Name]['params'], false>
  ) => Table[Name] extends { isQuery: true }
    ? boolean
    : Table[Name] extends { returnsText: true }
      ? string
      : Result<TypesOf<Table[Name]['params'], true>>;
};
