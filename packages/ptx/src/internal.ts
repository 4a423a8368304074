// For the other @cu packages only. Nothing here is promised to users.

export { type VariableLayout, variableLayout } from './layout.ts';
export { demangle } from './names/demangle.ts';
export { shortName } from './names/short-name.ts';
export { type KernelSignature, kernelSignatures, moduleVariables } from './symbols.ts';
