import type { NDArray } from '@cu/array';
import { checkFlag, checkOptions, checkWholeNumber, cudaError, requireOptions, signalOf } from '@cu/base';
import { type ContextOptions, Device, type DeviceBuffer, type StreamOptions, type WaitOptions } from '@cu/context';
import { current, holdKey, type Origin, Owned, shareOf } from '@cu/context/internal';
import { backend } from '@cu/driver';
import { perform } from './collectives/collectives.ts';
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
 * One rank of a group of GPUs that work together. Every rank must make the same calls in the same order, with the same
 * sizes and dtypes. `dispose()` blocks until its work is done, or has timed out.
 *
 * `x` and `out` are arrays, or device, managed or pinned buffers, of the rank's context. Each call returns the one that
 * holds its result. `out` has the dtype of `x`, and may overlap it. A strided view goes through a contiguous copy.
 *
 * | dtype | `op`, which is `'sum'` by default |
 * |---|---|
 * | Floats | `'sum'`, `'prod'`, `'min'`, `'max'`, `'mean'` |
 * | Integers of 8, 32 and 64 bits | All but `'mean'` |
 * | `bool` | All but `'mean'`. The sum is "or", and the product is "and". |
 * | Complex | `'sum'`, `'mean'` |
 * | `int16`, `uint16` | None, as NCCL lacks these types. Like all others, they can be broadcast, gathered and sent. |
 *
 * **Order**
 *
 * A call enqueues its work on the current stream, or on `{ stream }`, and is ordered with other work on its memory as
 * an operation on arrays is. A rank's calls run one after another, whatever their streams. `await communicator.done()`
 * waits for all of them. They can be used in a queue's functions, and recorded in a graph by a thread that has one
 * rank.
 *
 * The first `send` or `receive` between two ranks blocks its thread until the peer has made its call, since NCCL
 * connects them then. Calls that wait for the whole device, such as the loading of a kernel, also wait for a collective
 * that is running.
 *
 * **When a rank fails**
 *
 * A communicator fails when NCCL reports a failure, when a collective has run on the device for
 * `communicator.timeoutMs`, or on `communicator.abort()`, with the codes `CU_NCCL_FAILED`, `CU_NCCL_TIMEOUT` and
 * `CU_NCCL_ABORTED`. `timeoutMs` starts as the join's timeout, and can be set. A thread of the package watches each
 * communicator, so these errors also end waits that block.
 *
 * The communicator is then aborted, and its calls throw that error. If work was cut short, **every wait and read in its
 * context fails, on any thread, until the communicator and the graphs that use it have been disposed**. After that the
 * context is good again, and a new communicator can join. What the unfinished work and all later work wrote is
 * arbitrary, so go on from data that they did not touch. A rank that resumes after its peers have aborted may not be
 * told at once, so treat one rank's failure as a failure of the whole job.
 *
 * | end | unfinished collectives |
 * |---|---|
 * | `dispose()` | It blocks until they are done or have timed out, and while NCCL closes, for at most five seconds more. It throws a failure that no other call has. To skip the wait, `abort()` first. |
 * | The context's end | They get two seconds, and are then aborted. |
 * | The thread's or the process's end | The same, with the warning `CU_NCCL_UNFINISHED` and exit code 1. |
 * | `worker.terminate()` | They go on, and the communicator is aborted when they are done or its context ends. The other ranks fail or time out. |
 *
 * **Testing without several GPUs**
 *
 * The simulator stands in for NCCL among the devices of one process, and finds ranks that disagree, where NCCL would
 * hang or give wrong data. To test a launcher's job there, give each Worker its variables, as
 * `new Worker(file, { env })` does.
 *
 * On a machine with one GPU, real NCCL takes two ranks as two processes if each has its own `NCCL_HOSTID`, and
 * `NCCL_IB_DISABLE=1`.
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

  /**
   * Joins the job that torchrun, srun or mpirun started this process for. It holds its device's primary context.
   *
   * **What listens where**
   *
   * The rendezvous, in which rank 0 hands out the unique id, runs over TLS, with a pre-shared key that follows from the
   * job's name and secret. Without that key nobody can take a rank's place there, pose as rank 0 or read the unique id.
   * A name can be guessed, so set a secret on a machine that you share with users whom you do not trust.
   *
   * NCCL itself authenticates and encrypts nothing, so whoever can watch or change the network's traffic can do the
   * same to the job's data. Run jobs across machines only on a network that you trust.
   *
   * | listener | where | how long |
   * |---|---|---|
   * | The rendezvous, in rank 0 of a launcher's job | The address and port that `launcher` describes. It takes one line of at most 1 KiB from each caller that has the key. | Until all ranks have come, or it gives up |
   * | NCCL's bootstrap, in the process that made the id | A free port: on loopback for a job on one machine, else on the interface that NCCL or `NCCL_SOCKET_IFNAME` chooses | Until all ranks have joined, or else the process ends |
   * | NCCL's own sockets, in each rank | Free ports, on the same interface | Until the communicator ends |
   *
   * The package sets these variables for the process, unless you have. NCCL reads them once, so a process that needs
   * both kinds of communicator must set `NCCL_SOCKET_IFNAME` itself.
   *
   * | variable | value | why |
   * |---|---|---|
   * | `NCCL_SOCKET_IFNAME` | `=lo`, for a job on one machine | NCCL would listen on an outside interface. |
   * | `NCCL_RAS_ENABLE` | `0` | Its monitoring service would listen on more ports. |
   * | `NCCL_RUNTIME_CONNECT` | `0` | Ranks connect while they join, so that the first collective does not block. |
   * | `NCCL_P2P_DIRECT_DISABLE` | `1` | Before NCCL 2.23, ranks of one process would use each other's arrays directly, and a pool's memory is closed to other devices. |
   */
  static async fromEnvironment(options?: EnvironmentOptions): Promise<Communicator> {
    const call = 'Communicator.fromEnvironment';
    checkOptions(call, options, ['device', 'signal', 'timeoutMs']);
    return new Communicator(await joinJob(call, options?.device, new Deadline(call, options)), 'kept');
  }

  /**
   * A string with which ranks can `join` one communicator, once. This process must live until they have. Without
   * `{ network: true }` they must all be on this machine, and NCCL listens only on loopback.
   *
   * The string can be sent by `postMessage`, JSON, a file or a variable. If this is the first use of NCCL in the
   * process, it blocks while the library loads.
   */
  static uniqueId(options?: { readonly network?: boolean }): string {
    const call = 'Communicator.uniqueId';
    checkOptions(call, options, ['network']);
    const { network = false } = options ?? {};
    checkFlag(call, 'network', network);
    return makeId(call, backend(), { isLocal: !network });
  }

  /**
   * Joins the communicator of an id, from any thread or process. Resolves when all its ranks have.
   *
   * The event loop stays free meanwhile. A rank stays on the thread that joined.
   *
   * NCCL needs the ranks of one thread to start as one. `forDevices` does that, and so do calls of `join` that are made
   * at once, as in `Promise.all`. A `join` that comes after another rank of its thread has started throws
   * `CU_NCCL_NEEDS_GROUP`.
   */
  static async join(id: string, options: RankOptions): Promise<Communicator> {
    const call = 'Communicator.join';
    readId(call, id);
    requireOptions(call, options, ['rank', 'size', 'context', 'signal', 'timeoutMs']);
    const { rank, size } = options;
    checkWholeNumber(call, 'size', size, 1, maxSize);
    checkWholeNumber(call, 'rank', rank, 0, size - 1);
    const spec = { rank, size, context: current.chooseContext(call, options) };
    const [joined] = await joinRanks(call, [spec], new Deadline(call, options), id);
    return new Communicator(joined as Rank, 'kept');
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
    const signal = signalOf('communicator.done', options);
    const rank = shareOf(this);
    rank.checkOpen();
    await rank.heartbeat.end?.done(signal);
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
