export type { SimulatorOptions } from './options.ts';
export { type Simulator, simulator } from './simulator.ts';
