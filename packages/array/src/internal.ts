// For the other @cu packages only. Nothing here is promised to users.

export { widestAccess } from './alignment.ts';
export { Addressing } from './device/addressing.ts';
export { addElements, mulElements } from './device/arithmetic.ts';
export {
  constantElement,
  convertElement,
  type Element,
  elementOf,
  elementVariable,
  loadElement,
  loadElements,
  mapParts,
  offsetElements,
  partCount,
  partsOf,
  partType,
  selectElement,
  setElement,
  storeElements,
} from './device/element.ts';
export { checkDType, dtypes } from './dtype.ts';
export { applyFormula } from './elementwise/engine.ts';
export { overlaps } from './elementwise/overlap.ts';
export { type AsDType, castsSameKind, type Promoted, promote } from './elementwise/promotion.ts';
export { broadcastShapes, broadcastStrides, collapse, shapeOf, showShape, sizeOf } from './layout.ts';
export { allocate, checkArray, limitsOf, type Place, placeOf, produce, viewOf } from './place.ts';
export { program } from './program.ts';
export { conversion } from './reduce/formulas.ts';
export { checkOut } from './reduce/reduce-formula.ts';
export { Temporaries } from './temporaries.ts';
