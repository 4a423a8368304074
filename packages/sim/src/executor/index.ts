export type * from './interface.ts';
export { loadProgram } from './load/module.ts';
