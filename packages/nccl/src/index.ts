export type { ReduceOp } from './collectives/data-types.ts';
export { group } from './collectives/group.ts';
export type { Data } from './collectives/operation.ts';
export { Communicator, type EnvironmentOptions, type RankOptions } from './communicator.ts';
export type { JoinOptions } from './rank/deadline.ts';
export { type Launcher, launcher } from './rendezvous/launcher.ts';
