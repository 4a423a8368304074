import type { NDArray } from '@cu/array';
import { checkFlag, checkOptions, checkSignal, cudaError, invalid, requireOptions } from '@cu/base';
import { type ContextOptions, Device, type DeviceBuffer, type StreamOptions, type WaitOptions } from '@cu/context';
import { current, holdKey, type Origin, Owned, shareOf } from '@cu/context/internal';
import { backend } from '@cu/driver';
import { checkRank, perform } from './collectives/collectives.ts';
import type { ReduceOp } from './collectives/data-types.ts';
import type { Data } from './collectives/operation.ts';
import { joinDevices, joinJob, joinRanks } from './join.ts';
import { checkTimeout, Deadline, type JoinOptions } from './rank/deadline.ts';
import { makeId, readId } from './rank/library.ts';
import type { Rank } from './rank/rank.ts';
import { Cause } from './rank/watchdog-protocol.ts';
import { maxSize } from './rendezvous/launcher.ts';

/** Who is joining. The context must be a primary one. */
export interface RankOptions extends JoinOptions, ContextOptions {
  readonly rank: number;
  /** The number of ranks. */
  readonly size: number;
}

/** How to join the job of a launcher. */
export interface EnvironmentOptions extends JoinOptions {
  /** The device to use, instead of that of the local rank. */
  readonly device?: Device;
}

interface OutOptions<Out> extends StreamOptions {
  /** Where the result goes. It has the dtype of the operand. */
  readonly out?: Out;
}

interface OpOption {
  /** By default, `'sum'`. */
  readonly op?: ReduceOp;
}

interface RootOption {
  /** By default, rank 0. */
  readonly root?: number;
}

/** The type of a new result: an array for an array, and else a `DeviceBuffer`. */
type Fresh<X extends Data> = X extends NDArray
  ? X
  : X extends { dtype: infer D extends DeviceBuffer['dtype'] }
    ? DeviceBuffer<D>
    : never;

/**
 * One rank of a group of GPUs that work together. Every rank must call the same collectives, in the same order. They are
 * enqueued on the current stream, or on `{ stream }`, and ordered with other work as operations on arrays are.
 * `dispose()` blocks until its work is done, or has timed out.
 */
export class Communicator extends Owned<Rank> {
  /** @internal */
  static override readonly factories =
    'Communicator.forDevices(), Communicator.join(id, { rank, size }) or Communicator.fromEnvironment()';

  /** Its number, from 0. */
  readonly rank: number;
  /** The number of ranks. */
  readonly size: number;

  private constructor(share: Rank, origin: Origin) {
    super('Communicator', share, origin);
    this.rank = share.rank;
    this.size = share.size;
  }

  /**
   * Makes a rank for each of `devices`, by default all. Each holds its device's primary context. This thread drives them
   * all, so it must make their calls together, in a `group`.
   */
  static async forDevices(devices?: readonly Device[], options?: JoinOptions): Promise<Communicator[]> {
    const call = 'Communicator.forDevices';
    checkOptions(call, options, ['signal', 'timeoutMs']);
    const ranks = await joinDevices(call, devices === undefined ? Device.all() : devices, new Deadline(call, options));
    return ranks.map((rank) => new Communicator(rank, 'kept'));
  }

  /** Joins the job that torchrun, srun or mpirun started this process for. It holds its device's primary context. */
  static async fromEnvironment(options?: EnvironmentOptions): Promise<Communicator> {
    const call = 'Communicator.fromEnvironment';
    checkOptions(call, options, ['device', 'signal', 'timeoutMs']);
    return new Communicator(await joinJob(call, options?.device, new Deadline(call, options)), 'kept');
  }

  /**
   * A string with which ranks can `join` one communicator, once. This process must live until they have. Without
   * `{ network: true }` they must all be on this machine, and NCCL listens only on loopback.
   */
  static uniqueId(options?: { readonly network?: boolean }): string {
    const call = 'Communicator.uniqueId';
    checkOptions(call, options, ['network']);
    const { network = false } = options ?? {};
    checkFlag(call, 'network', network);
    return makeId(call, backend(), { isLocal: !network });
  }

  /** Joins the communicator of an id, from any thread or process. Resolves when all its ranks have. */
  static async join(id: string, options: RankOptions): Promise<Communicator> {
    const call = 'Communicator.join';
    readId(call, id);
    requireOptions(call, options, ['rank', 'size', 'context', 'signal', 'timeoutMs']);
    const { size } = options;
    if (!Number.isInteger(size) || size < 1 || size > maxSize)
      throw invalid(call, 'a number of ranks for "size"', size);
    const spec = {
      rank: checkRank(call, 'rank', options.rank, size),
      size,
      context: current.chooseContext(call, options),
    };
    const [rank] = await joinRanks(call, [spec], new Deadline(call, options), id);
    return new Communicator(rank as Rank, 'kept');
  }

  /** How long a collective may run, from its start on the device, before it is aborted with `CU_NCCL_TIMEOUT`. */
  get timeoutMs(): number {
    return this[holdKey].share.timeoutMs[0] as number;
  }

  set timeoutMs(timeoutMs: number) {
    checkTimeout('communicator.timeoutMs', timeoutMs);
    shareOf(this).timeoutMs[0] = timeoutMs;
  }

  /** Combines the `x` of all ranks, element by element, and gives each the result, in `x` or in `out`. */
  allReduce<X extends Data, Out extends Data = X>(x: X, options?: OpOption & OutOptions<Out>): NoInfer<Out> {
    return perform('allReduce', shareOf(this), x, options) as Out;
  }

  /** As `allReduce`, but only `root` gets the result. The others' `x` and `out` stay as they are. */
  reduce<X extends Data, Out extends Data = X>(x: X, options?: RootOption & OpOption & OutOptions<Out>): NoInfer<Out> {
    return perform('reduce', shareOf(this), x, options) as Out;
  }

  /** Gives each rank the `x` of `root`, in its own `x` or in `out`. */
  broadcast<X extends Data, Out extends Data = X>(x: X, options?: RootOption & OutOptions<Out>): NoInfer<Out> {
    return perform('broadcast', shareOf(this), x, options) as Out;
  }

  /** Gives each rank the `x` of all, one after another along the first axis. The result is new, or is `out`. */
  allGather<X extends Data, Out extends Data = Fresh<X>>(x: X, options?: OutOptions<Out>): NoInfer<Out> {
    return perform('allGather', shareOf(this), x, options) as Out;
  }

  /** Combines the `x` of all ranks, and gives each its equal part of the first axis. The result is new, or is `out`. */
  reduceScatter<X extends Data, Out extends Data = Fresh<X>>(x: X, options?: OpOption & OutOptions<Out>): NoInfer<Out> {
    return perform('reduceScatter', shareOf(this), x, options) as Out;
  }

  /** Sends `x` to the rank `peer`, which must `receive` it. The first between two ranks blocks until both have called. */
  send(x: Data, peer: number, options?: StreamOptions): void {
    perform('send', shareOf(this), x, options, peer);
  }

  /** Fills `x` with what the rank `peer` sends, which must have its size and dtype. */
  receive<X extends Data>(x: X, peer: number, options?: StreamOptions): X {
    return perform('receive', shareOf(this), x, options, peer) as X;
  }

  /** Resolves when the work that this rank has been given is done. */
  async done(options?: WaitOptions): Promise<void> {
    checkOptions('communicator.done', options, ['signal']);
    checkSignal('communicator.done', options?.signal);
    const rank = shareOf(this);
    rank.checkOpen();
    const { end } = rank.heartbeat;
    if (end) await end.done(options?.signal);
  }

  /** Stops its unfinished work, whose waits then fail. It does not block. Only `dispose()` is of use afterwards. */
  abort(): void {
    if (!this.disposed) shareOf(this).abort(Cause.Aborted);
  }

  /** @internal */
  protected override tokenDetails(): never {
    throw cudaError(
      'CU_INVALID_ARGUMENT',
      'A Communicator cannot be shared or transferred: it belongs to the thread that joined.',
      'Send the other thread Communicator.uniqueId(), and let it join as a rank of its own.',
    );
  }
}
