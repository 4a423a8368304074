export {
  type ArrayOptions,
  array,
  type CreateOptions,
  empty,
  emptyLike,
  full,
  fullLike,
  ones,
  onesLike,
  zeros,
  zerosLike,
} from './creation/creation.ts';
export { arange, type EyeOptions, eye, type LinspaceOptions, linspace } from './creation/ranges.ts';
export { type WrapOptions, wrap } from './creation/wrap.ts';
export type { Complex, DType, HostData, Item } from './dtype.ts';
export type { CudaOptions } from './elementwise/cuda.ts';
export { complex, where } from './elementwise/methods.ts';
export type { Operand, OutOptions } from './elementwise/operand.ts';
export { elementwise } from './elementwise/user.ts';
export { type Fused, fuse } from './fuse/fuse.ts';
export type { Nested } from './host/items.ts';
export type { IndexMode, Indices } from './indexing/indices.ts';
export { concatenate, type JoinOptions, stack } from './indexing/join.ts';
export type { IndexOptions } from './indexing/methods.ts';
export type { Shape } from './layout.ts';
export { NDArray } from './methods.ts';
export { type LoadOptions, load } from './npy/load.ts';
export { save } from './npy/save.ts';
export { type RandomGenerator, type RandomOptions, random } from './random/generator.ts';
export type { AxisOptions } from './reduce/methods.ts';
export { type Reduction, reduction } from './reduce/reduction.ts';
export type { ScanOptions } from './scan/cumulative.ts';
export { type Scan, scan } from './scan/user-scan.ts';
export { keep, scope } from './scope.ts';
export type { ArgsortOptions, SortOptions, TopkOptions } from './sort/sorting.ts';
export type { Index } from './views/slicing.ts';
