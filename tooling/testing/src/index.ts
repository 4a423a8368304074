export { freshBackend, onGpu, sampleOf, thorough } from './backend.ts';
export { codeOf, errorOf, warningsOf } from './errors.ts';
export { compilerFlags } from './node-flags.ts';
export { type Outcome, type ProgramOptions, runProgram } from './program.ts';
export { inWorker, startWorker } from './worker.ts';
