// For the other @cu packages only. Nothing here is promised to users.

export { type Accesses, declareAccesses } from './core/accesses.ts';
export { widestAccess } from './core/alignment.ts';
export { Addressing, needsWide, offsetAt } from './codegen/addressing.ts';
export { addElements, conjugateElement, mulElements } from './codegen/arithmetic.ts';
export {
  type ComplexValue,
  constantElement,
  convertElement,
  type Element,
  elementVariable,
  isComplexValue,
  loadElement,
  loadElements,
  mapParts,
  offsetElements,
  partCount,
  partType,
  selectElement,
  setElement,
  storeElements,
  vectorLength,
} from './codegen/element.ts';
export type { Formula } from './codegen/formula.ts';
export { applyFormula, launchFormula } from './schedule/map.ts';
export { overlaps } from './core/overlap.ts';
export { type AsDType, castsSameKind, type Promoted, promote } from './core/promotion.ts';
export { part, sweep } from './schedule/grid-stride.ts';
export {
  axesOf,
  axisOf,
  broadcastShapes,
  broadcastStrides,
  collapse,
  contiguousStrides,
  isContiguous,
  type Layout,
  mayOverlap,
  pick,
  type Shape,
  sameShape,
  shapeOf,
  showShape,
  sizeOf,
} from './core/layout.ts';
export { allocate, checkArray, checkWritable, limitsOf, type Place, placeOf, produce, viewOf } from './core/place.ts';
export { overwritingProgram, program } from './schedule/program.ts';
export { closingWith } from './ops/reduce/table.ts';
export { conversion } from './codegen/formulas.ts';
export { checkOut, reduceFormula } from './schedule/reduce.ts';
export type { Closing, Reducer } from './codegen/reduce/reducer.ts';
export { dot, plain } from './codegen/reduce/reducers.ts';
export { workingType } from './core/result-types.ts';
export { Temporaries } from './schedule/temporaries.ts';
