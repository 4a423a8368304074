// For the other @cu packages only. Nothing here is promised to users.

export { callFunction } from './call.ts';
export { instruction, statement, valueFrom } from './instruction.ts';
export { libraryKernel } from './kernel.ts';
export { checked } from './source/check.ts';
export { strictly } from './trace.ts';
export { scalarTypes, unsignedOf } from './types.ts';
export { type AnyValue, Value } from './value.ts';
export { fromWords, toWords } from './words.ts';
