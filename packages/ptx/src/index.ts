export { type VariableLayout, variableLayout } from './layout.ts';
export { parse } from './parse.ts';
export { print } from './print.ts';
export {
  type KernelParam,
  type KernelSignature,
  kernelSignatures,
  type ModuleVariable,
  moduleVariables,
} from './symbols.ts';
export { PtxSyntaxError } from './syntax-error.ts';
export type * from './tree.ts';
