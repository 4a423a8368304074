// For the other @cu packages only. Nothing here is promised to users.

export { callDepthOf } from './call-depth.ts';
export { type FloatType, pointeesOf } from './dataflow/pointees.ts';
export { storesOf } from './dataflow/stores.ts';
export { type DebugEntry, debugEntriesOf, memberOffsetOf } from './dwarf.ts';
export { type VariableLayout, variableLayout } from './layout.ts';
export { definitionsOf, mapLeaves, symbolFields } from './link.ts';
export { demangle } from './names/demangle.ts';
export { shortName } from './names/short-name.ts';
export { namesIn, writesFirstOperand } from './operands.ts';
export { completeModule, MAX_EAGER_CHARACTERS, type Outline, parseOutline } from './outline.ts';
export { parseFunctionAt } from './parse.ts';
export { type KernelSignature, kernelSignatures, moduleVariables } from './symbols.ts';
export { baselinePtx, laterPtx } from './version.ts';
