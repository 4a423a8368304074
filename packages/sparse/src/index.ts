export { type CgOptions, type CgResult, cg, type Operator } from './cg.ts';
export { type BuildOptions, fromCoordinates, fromCsr, fromDense } from './create.ts';
export { load } from './load.ts';
export { CsrMatrix } from './matrix.ts';
