export type { FloatType, IntegerType } from '@cu/kernel';
export { empty, emptyLike, full, fullLike, ones, onesLike, zeros, zerosLike } from './creation/filled.ts';
export type { CreateOptions } from './creation/options.ts';
export { arange, type EyeOptions, eye, type LinspaceOptions, linspace } from './creation/ranges.ts';
export { type ArrayOptions, array, fromBytes } from './creation/upload.ts';
export { type WrapOptions, wrap } from './creation/wrap.ts';
export type { ValueOf } from './device/element.ts';
export type { Complex, DType, HostData, IndexDType, Item } from './dtype.ts';
export type { ExpressionOptions } from './elementwise/cuda.ts';
export { complex, where } from './elementwise/methods.ts';
export type { Operand, OutOptions } from './elementwise/operand.ts';
export type { AssignOptions } from './elementwise/signatures.ts';
export { type ElementwiseOptions, elementwise, type UserOperation } from './elementwise/user.ts';
export { type Fused, fuse, type OutFor } from './fuse/fuse.ts';
export type { Nested, NestedInput } from './host/items.ts';
export type { IndexMode, Indices } from './indexing/indices.ts';
export { concatenate, type JoinOptions, stack } from './indexing/join.ts';
export type { IndexOptions, NonzeroOptions, TakeOptions } from './indexing/methods.ts';
export type { Shape, ShapeLike } from './layout.ts';
export { NDArray } from './methods.ts';
export { type LoadOptions, load } from './npy/load.ts';
export { save } from './npy/save.ts';
export {
  type DrawOptions,
  type NormalOptions,
  type PoissonOptions,
  type RandomGenerator,
  type RandomOptions,
  type RangeOptions,
  random,
} from './random/generator.ts';
export type { Definition as AccumulatorDefinition } from './reduce/definition.ts';
export type { AxisOptions, NormOptions, SpreadOptions } from './reduce/methods.ts';
export { type Reduction, reduction } from './reduce/reduction.ts';
export type { ScanOptions } from './scan/cumulative.ts';
export { type Scan, scan } from './scan/user-scan.ts';
export { keep, scope } from './scope.ts';
export type { ArgsortOptions, SortOptions, TopkOptions } from './sort/sorting.ts';
export type { Index } from './views/slicing.ts';
