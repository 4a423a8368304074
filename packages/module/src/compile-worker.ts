export { answer } from './compile/worker.ts';
