import { cleanUp, cudaError, invalid, now, pause } from '@cu/base';
import { type Context, Device } from '@cu/context';
import { type ContextState, shareOf, withReclaim } from '@cu/context/internal';
import { backend } from '@cu/driver';
import { internals } from '@cu/driver/internal';
import type { Deadline } from './rank/deadline.ts';
import { type Init, initInGroup } from './rank/init-group.ts';
import { configure, makeId, ncclOf, readId } from './rank/library.ts';
import { endingMs, isJoining, Rank, type RankSpec } from './rank/rank.ts';
import { Watchdog } from './rank/watchdog.ts';
import { Cause } from './rank/watchdog-protocol.ts';
import { fetchId } from './rendezvous/client.ts';
import { badLaunch, readJob } from './rendezvous/launcher.ts';
import { handOutId } from './rendezvous/server.ts';

/** More than NCCL allocates for a rank. A rank that ran out could not try again without all the others. */
const joiningBytes = 2 ** 31;

/** Makes a communicator whose ranks are all this thread's. */
export function joinDevices(call: string, devices: readonly Device[], deadline: Deadline): Promise<Rank[]> {
  if (!Array.isArray(devices) || devices.length === 0 || ![...devices].every(isDevice)) {
    throw invalid(call, 'a list of devices, such as Device.all()', devices);
  }
  if (new Set(devices.map(({ ordinal }) => ordinal)).size < devices.length) {
    throw cudaError('CU_INVALID_ARGUMENT', `${call} was given a device twice.`, 'NCCL needs a device for each rank.');
  }
  const cu = backend();
  const getId = (): string => makeId(call, cu, { isLocal: true });
  return joinHolding(call, devices, { rank: 0, size: devices.length }, deadline, getId);
}

/** Joins the job of this process's launcher. */
export async function joinJob(call: string, device: Device | undefined, deadline: Deadline): Promise<Rank> {
  if (device !== undefined && !isDevice(device)) throw invalid(call, 'a Device for "device"', device);
  const job = readJob(call);
  const cu = backend();
  const getId = (): Promise<string> =>
    job.rank === 0 ? handOutId(job, deadline, () => makeId(call, cu, job)) : fetchId(job, deadline);
  const [rank] = await joinHolding(call, [device ?? deviceOf(job.localRank)], job, deadline, getId);
  return rank as Rank;
}

/** Devices of another copy of the package count too. */
function isDevice(value: unknown): value is Device {
  return typeof (value as Partial<Device> | null)?.primaryContext === 'function';
}

function deviceOf(localRank: number): Device {
  const devices = Device.all();
  // A launcher may show each rank only its own device.
  if (devices.length <= 1) return Device.get(0);
  const device = devices[localRank];
  if (device) return device;
  throw badLaunch(
    `Local rank ${localRank} has no device: this process sees ${devices.length}.`,
    'Start at most one rank for each GPU, or choose with { device }.',
  );
}

/** Joins consecutive ranks, from `rank` on, each of which is a holder of its device's primary context. */
async function joinHolding(
  call: string,
  devices: readonly Device[],
  { rank, size }: Omit<RankSpec, 'context'>,
  deadline: Deadline,
  getId: () => string | Promise<string>,
): Promise<Rank[]> {
  const holders: Context[] = [];
  try {
    for (const device of devices) holders.push(device.primaryContext());
    const specs = holders.map((holder, index) => ({ context: shareOf(holder).context, rank: rank + index, size }));
    const ranks = await joinRanks(call, specs, deadline, getId);
    for (const each of ranks) each.holdsContext = each.context.addHolder();
    return ranks;
  } finally {
    cleanUp(holders.map((holder) => () => holder.dispose()));
  }
}

/**
 * Joins this thread's ranks of one communicator. `id` is its id, or a function that gives one once NCCL is loaded. If it
 * fails, nothing is left.
 */
export async function joinRanks(
  call: string,
  specs: readonly RankSpec[],
  deadline: Deadline,
  id: string | (() => string | Promise<string>),
): Promise<Rank[]> {
  for (const spec of specs) checkContext(call, spec);
  const cu = backend();
  const watchdog = new Watchdog();
  const ranks: Rank[] = [];
  const prepare = async (): Promise<Init> => {
    await watchdog.ready(call, deadline);
    const nccl = ncclOf(call, cu);
    const { digits, isLocal } = readId(call, typeof id === 'string' ? id : await id());
    if (isJoining(digits)) throw joinedApart(call);
    configure(call, { isLocal });
    for (const { context } of specs) makeRoomToJoin(context);
    const run = (): void => {
      for (const spec of specs) ranks.push(new Rank(nccl, digits, spec, watchdog, deadline.timeoutMs));
    };
    return { nccl, context: (specs[0] as RankSpec).context, run };
  };
  try {
    await initInGroup(typeof id === 'string' ? id : undefined, prepare());
    await deadline.until(
      () => ranks.filter((rank) => !rank.isSettled()).length === 0,
      () =>
        cudaError(
          'CU_NCCL_TIMEOUT',
          `${call} gave up after ${deadline.timeoutMs} ms: not all ${specs[0]?.size} ranks have joined.`,
          'Each must join with the same id and size, and a rank of its own. If one is only slow, raise timeoutMs.',
        ),
    );
    return ranks;
  } catch (error) {
    await withdraw(ranks, watchdog);
    throw error;
  }
}

function joinedApart(call: string): Error {
  return cudaError(
    'CU_NCCL_NEEDS_GROUP',
    `${call} comes too late: another rank of this thread is already joining with that id, and NCCL needs them to start as one.`,
    'Start all of them at once, as in Promise.all(ranks.map(join)), or use Communicator.forDevices().',
  );
}

function checkContext(call: string, { context }: RankSpec): void {
  if (context.machine !== backend()[internals].shared.machine) {
    throw cudaError(
      'CU_WRONG_BACKEND',
      `${call} needs a context of the current backend, unlike ${context.describe()}.`,
    );
  }
  if (context.origin === 'created') {
    throw cudaError(
      'CU_WRONG_CONTEXT',
      `${call} cannot use ${context.describe()}: NCCL's own threads work in a device's primary context.`,
      'Use device.primaryContext().',
    );
  }
}

async function withdraw(ranks: readonly Rank[], watchdog: Watchdog): Promise<void> {
  for (const rank of ranks) rank.abort(Cause.Aborted);
  watchdog.wake();
  const until = now() + endingMs;
  while (!ranks.every((rank) => rank.hasEnded) && now() < until) await pause(2);
  cleanUp(ranks.map((rank) => () => rank.giveUp()));
}

/** Joining cannot be tried a second time, so room is made beforehand. If there is still little, NCCL has the last word. */
function makeRoomToJoin(context: ContextState): void {
  const shortage = cudaError('CUDA_ERROR_OUT_OF_MEMORY', 'The device has little memory free.');
  try {
    withReclaim(context, () => {
      const [freeBytes, totalBytes] = context.within((cu) => cu.cuMemGetInfo());
      if (freeBytes < Math.min(joiningBytes, totalBytes / 8)) throw shortage;
    });
  } catch (error) {
    if (error !== shortage) throw error;
  }
}
