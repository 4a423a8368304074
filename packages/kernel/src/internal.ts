// For the other @cu packages only. Nothing here is promised to users.

export { statement } from './emit/instruction.ts';
export { scalarTypes, unsignedOf } from './emit/types.ts';
export { type KernelSpec, libraryKernel, libraryKernels } from './kernel.ts';
export { waitForEarlierWork } from './language/early-start.ts';
export { Fragment } from './language/fragment.ts';
export { tableParam } from './language/params.ts';
export { pointerAt } from './language/pointer.ts';
export { requireTarget } from './language/target.ts';
export { type AnyValue, callFunction, instruction, propagatingNaN, Value, valueFrom } from './language/value.ts';
export { acrossLanes, warpSize } from './language/warp.ts';
export { fromWords, toWords } from './language/words.ts';
export { checked } from './source/check.ts';
export { maxLength as maxTiledLength } from './tiles/memory/global-array.ts';
export { type ArrayLayout, classOf } from './tiles/plan/layout.ts';
export { TileTemplate } from './tiles/template.ts';
