import type { Rule } from '../options/faults.ts';
import { refuse } from './common/refusal.ts';
import { inventoryOf } from './inventory.ts';
import { Batch } from './races/independence.ts';
import type { State } from './state/state.ts';

/** What can be asked of a machine besides the driver's calls. Arguments and results survive structured clone. */
export const controls = {
  fail: ({ injections }: State, rule: Rule) => injections.add(rule),
  occupyMemory: ({ injections, devices }: State, ordinal: number, leaveBytes: number) =>
    injections.occupy(devices[ordinal] ?? refuse('INVALID_DEVICE', `Device ${ordinal} is not visible.`), leaveBytes),
  restore: ({ injections }: State) => injections.clear(),
  allocations: inventoryOf,
  trace: ({ backlog }: State) => backlog.trace?.toTrace(),
  expectThread: ({ scheduler }: State) => scheduler.expectThread(),
  declareIndependent: ({ streams }: State, handle: number) => {
    const stream = streams.get(handle);
    if (stream) stream.batch = new Batch();
  },
};

/** The name of a control. */
export type ControlName = keyof typeof controls;

/** Uses a control of some machine. */
export type Control = <Name extends ControlName>(
  name: Name,
  ...args: Parameters<(typeof controls)[Name]> extends [State, ...infer Args] ? Args : never
) => ReturnType<(typeof controls)[Name]>;
