export { Communicator, type EnvironmentOptions, type RankOptions } from './communicator.ts';
export type { JoinOptions } from './deadline.ts';
export type { ReduceOp } from './elements.ts';
export { group } from './group.ts';
export { type Launcher, launcher } from './launcher.ts';
export type { Data } from './operation.ts';
