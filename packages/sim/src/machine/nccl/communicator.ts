import { nativeVariable } from '@cu/driver/internal';
import { Refusal } from '../common/refusal.ts';
import type { Caller, Context } from '../contexts/context.ts';
import type { Call } from '../state/call.ts';
import type { Meeting, Part } from './meeting.ts';

/** The ranks that join under one unique id. */
export class Clique {
  readonly members = new Map<number, Communicator>();
  /** Why they cannot be joined. */
  failure: Refusal | undefined;
  /** The meetings that some rank has yet to call, by channel and number. */
  readonly meetings = new Map<string, Meeting>();
  /** How many ranks the first to join expects. */
  size = 0;

  get isComplete(): boolean {
    return this.size > 0 && this.members.size === this.size;
  }

  /** Takes in a rank that expects `size` in all. A disagreement fails every rank. */
  admit(comm: Communicator, size: number): void {
    if (this.isComplete) throw new Refusal('ncclSystemError', 'All ranks of this id have joined. An id serves once.');
    this.size ||= size;
    const fault = this.#faultOf(comm, size);
    if (fault) this.failure ??= new Refusal('ncclInvalidUsage', fault);
    else this.members.set(comm.rank, comm);
  }

  /** Whether joining is over, for better or worse. */
  isSettled(): boolean {
    const gone = !this.isComplete && [...this.members.values()].find((member) => member.fate());
    if (gone)
      this.failure ??= new Refusal('ncclRemoteError', `Rank ${gone.rank} ${gone.fate()} before all had joined.`);
    return this.isComplete || this.failure !== undefined;
  }

  #faultOf({ rank, context }: Communicator, size: number): string | undefined {
    if (size !== this.size) return `Rank ${rank} expects ${size} ranks, and another expects ${this.size}.`;
    if (this.members.has(rank)) return `Rank ${rank} has joined twice.`;
    const rival = [...this.members.values()].find((member) => member.context.device === context.device);
    return rival && `Duplicate GPU detected: rank ${rival.rank} and rank ${rank} are both on ${context.device}.`;
  }
}

/** What a non-blocking communicator does in the background. Each poll takes it further, and says whether it is over. */
export type Background = (poll: Call) => boolean;

/** An `ncclComm_t`: one rank of a clique. */
export class Communicator {
  /** Whether other ranks use its buffers directly, as those of one process do before NCCL 2.23. */
  readonly isDirect = !Number(nativeVariable('NCCL_P2P_DIRECT_DISABLE'));
  /** Its calls that are queued and have not ended. */
  readonly parts = new Set<Part>();
  background: Background | undefined;
  isFinalized = false;
  end: { readonly how: 'aborted' | 'destroyed'; readonly by: string } | undefined;
  /** Its asynchronous error, which stays. */
  failure: Refusal | undefined;
  readonly #callCounts = new Map<string, number>();

  constructor(
    readonly clique: Clique,
    readonly rank: number,
    readonly context: Context,
    readonly maker: Caller,
    readonly isBlocking: boolean,
  ) {}

  /** Counts a call on a channel, and gives its number. */
  count(channel: string): number {
    const number = (this.#callCounts.get(channel) ?? 0) + 1;
    this.#callCounts.set(channel, number);
    return number;
  }

  /** Why it will make no more calls, if it will not. The words follow "Rank 1". */
  fate(): string | undefined {
    if (this.end) return `was ${this.end.how} on ${this.end.by}`;
    if (this.isFinalized) return 'was finalized';
    if (this.context.destroyedBy) return `ended with ${this.context}`;
    return this.maker.hasEnded?.() ? `ended with ${this.maker.name}` : undefined;
  }

  /** As on a network, the loss of a rank shows only to those who wait for it. */
  findFailure(): Refusal | undefined {
    this.failure ??= this.clique.failure;
    for (const { meeting } of this.failure ? [] : this.parts) {
      const lost = meeting.lostRank();
      if (!lost) continue;
      this.failure = new Refusal(
        'ncclRemoteError',
        `Rank ${lost.rank} ${lost.fate()}, and rank ${this.rank} waits for it.`,
      );
      break;
    }
    return this.failure;
  }
}
