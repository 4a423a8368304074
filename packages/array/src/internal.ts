// For the other @cu packages only. Nothing here is promised to users.

export { type Accesses, declareAccesses } from './accesses.ts';
export { widestAccess } from './alignment.ts';
export { Addressing, needsWide, offsetAt } from './device/addressing.ts';
export { addElements, conjugateElement, mulElements } from './device/arithmetic.ts';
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
} from './device/element.ts';
export type { Formula } from './device/formula.ts';
export { applyFormula, launchFormula } from './elementwise/engine.ts';
export { overlaps } from './elementwise/overlap.ts';
export { type AsDType, castsSameKind, type Promoted, promote } from './elementwise/promotion.ts';
export { part, sweep } from './indexing/sweep.ts';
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
} from './layout.ts';
export { allocate, checkArray, checkWritable, limitsOf, type Place, placeOf, produce, viewOf } from './place.ts';
export { overwritingProgram, program } from './program.ts';
export { closingWith } from './reduce/closings.ts';
export { conversion } from './reduce/formulas.ts';
export { checkOut, reduceFormula } from './reduce/reduce-formula.ts';
export type { Closing, Reducer } from './reduce/reducer.ts';
export { dot, plain } from './reduce/reducers.ts';
export { workingType } from './reduce/result-types.ts';
export { Temporaries } from './temporaries.ts';
