export { freshBackend, onGpu } from './backend.ts';
export { type Outcome, runProgram } from './program.ts';
