export { parse } from './parse.ts';
export { print } from './print.ts';
export { PtxSyntaxError } from './syntax-error.ts';
export type * from './tree.ts';
