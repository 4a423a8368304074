// For the other @cu packages only. Nothing here is promised to users.

export { Addressing, needsWide, offsetAt, widestAccess } from './codegen/addressing.ts';
export { addElements, conjugateElement, mulAddElements, mulElements, subElements } from './codegen/arithmetic.ts';
export { CheckArgument, foundLate, reportBadValue } from './codegen/device-check.ts';
export {
  type ComplexValue,
  constantElement,
  convertElement,
  type Element,
  elementOf,
  elementsOf,
  elementVariable,
  isComplexValue,
  loadElement,
  loadElements,
  mapParts,
  offsetElements,
  partsOf,
  prefetchLine,
  selectElement,
  setElement,
  storeElements,
} from './codegen/element.ts';
export { conversion, type Formula } from './codegen/formula.ts';
export { suffixOf } from './codegen/ir/signature.ts';
export { dot, plain } from './codegen/reduce/reducers.ts';
export type { Reducer } from './codegen/reducer.ts';
export { checkNoExtra } from './core/arguments.ts';
export { checkArray, checkOut, checkVector, checkWritable, flagOf } from './core/checks.ts';
export { chooseStream } from './core/choose-stream.ts';
export { partCount, partType, partTypes, vectorLength } from './core/dtype.ts';
export {
  axesOf,
  axisOf,
  broadcastShapes,
  broadcastStrides,
  canBroadcast,
  collapse,
  contiguousStrides,
  isContiguous,
  type Layout,
  listedAxes,
  mixHash,
  permuted,
  pick,
  type Shape,
  sameShape,
  shapeOf,
  showShape,
  sizeOf,
} from './core/layout.ts';
export { allocate, isNDArray, produce, viewOf } from './core/ndarray.ts';
export { mayOverlap, overlaps, regionOf } from './core/overlap.ts';
export {
  type AsDType,
  castsSameKind,
  type MeanType,
  meanType,
  type Promoted,
  promote,
  type SpreadType,
  type SumType,
  workingType,
} from './core/promotion.ts';
export { runStep, type Step } from './core/taping.ts';
export { Trie } from './core/trie.ts';
export {
  type Epilogue,
  maskOf,
  type OperandLayout,
  type ProductOp,
  reductionOp,
} from './graph/op.ts';
export { quote } from './io/named/archive.ts';
export { readArrays } from './io/named/load-all.ts';
export { openNpz } from './io/named/npz-read.ts';
export { withFiles } from './io/named/open-files.ts';
export { checkWanted } from './io/npy/elements.ts';
export { requirePath } from './io/npy/files.ts';
export { settleStream } from './io/npy/load.ts';
export { invalidFile } from './io/npy/source.ts';
export { computeAll, isRecording, perform, recordProduct } from './lazy/perform.ts';
export { replayed } from './lazy/replay.ts';
export { runScope } from './lazy/scope.ts';
export { compose, composeAsync, composeWhole, converted } from './ops/composed/compose.ts';
export { explaining } from './schedule/explain.ts';
export { type GridStrideKernel, launchGridStride, paramGroup, threadForEach } from './schedule/grid-stride.ts';
export { applyFormula, type Call, launchFormula, runCall } from './schedule/immediate.ts';
export { LayoutCache } from './schedule/layout-cache.ts';
export { type Limits, limitsOf } from './schedule/limits.ts';
export { overwritingProgram, program } from './schedule/program.ts';
export { sortRows } from './schedule/sort.ts';
export { Temporaries } from './schedule/temporaries.ts';
