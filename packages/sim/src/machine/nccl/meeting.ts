// NCCL pairs calls by their order alone: each rank's nth collective, and the nth send and receive between two ranks.

import type { CudaErrorCode } from '@cu/base';
import type { Operation } from '../scheduling/operation.ts';
import type { State } from '../state/state.ts';
import { bytesPerNs } from '../work/byte-task.ts';
import type { Clique, Communicator } from './communicator.ts';
import { exchange } from './exchange.ts';
import { describeRequest, type Request, termsOf } from './request.ts';

const latencyNs = 10_000;

/** One rank's share in a meeting. */
export interface Part {
  readonly request: Request;
  readonly meeting: Meeting;
  readonly operation: Operation;
  /** Whether its stream has reached it. */
  hasArrived: boolean;
}

/** The matching calls of a collective's ranks, or a send and its receive. None ends before all have started. */
export class Meeting {
  isOver = false;
  /** What each rank is told, if it ended without moving its data. */
  finding: { readonly code: CudaErrorCode; readonly message: string } | undefined;
  /** When the last rank arrived, and once it is over, when it ended. */
  timeNs = 0;
  readonly #parts: (Part | undefined)[];

  private constructor(
    readonly name: string,
    readonly clique: Clique,
    /** The rank at each seat. A send to oneself has the same at both. */
    readonly ranks: readonly number[],
  ) {
    this.#parts = ranks.map(() => undefined);
  }

  /** Gives a call that has been queued its seat, at the next meeting of its kind. */
  static seat(request: Request, operation: Operation): Part {
    const { kind, comm, peer } = request;
    const { clique, rank } = comm;
    const pair = peer !== undefined && (kind === 'ncclSend' ? [rank, peer] : [peer, rank]);
    const seat = pair ? Number(kind === 'ncclRecv') : rank;
    const number = comm.count(pair ? `${kind} ${peer}` : 'collective');
    const name = pair ? `message ${number} from rank ${pair[0]} to rank ${pair[1]}` : `collective ${number}`;
    const meeting = clique.meetings.get(name) ?? new Meeting(name, clique, pair || [...Array(clique.size).keys()]);
    const part = { request, meeting, operation, hasArrived: false };
    meeting.#parts[seat] = part;
    comm.parts.add(part);
    if (meeting.#parts.includes(undefined)) clique.meetings.set(name, meeting);
    else clique.meetings.delete(name);
    return part;
  }

  /** Notes that a rank's stream has reached it. The last to come moves everybody's data. */
  arrive(part: Part, timeNs: number, { backlog, settings }: State): void {
    part.hasArrived = true;
    this.timeNs = Math.max(this.timeNs, timeNs);
    if (this.isOver || !this.#parts.every((each) => each?.hasArrived && !each.request.comm.end)) return;
    const parts = this.#parts as Part[];
    const requests = parts.map(({ request }) => request);
    if (new Set(requests.map(termsOf)).size > 1) {
      const remedy =
        'Every rank must make the same calls in the same order, with the same count, type, reduction and root.';
      this.fail('CU_SIM_COLLECTIVE_MISMATCH', [
        `The ranks disagree about ${this.name}.`,
        ...this.describeRanks(),
        remedy,
      ]);
      return;
    }
    exchange(requests, settings.checks);
    this.isOver = true;
    this.timeNs += latencyNs + Math.round((part.request.shareBytes * (parts.length - 1)) / bytesPerNs.host);
    // A GPU promises order only along the way that data goes: the root of a broadcast need wait for nobody.
    const points = (side: 'reads' | 'writes') =>
      parts.filter(({ request }) => request[side]).map(({ operation }) => operation.point);
    backlog.races?.handOver(points('reads'), points('writes'));
  }

  /** Ends it for every rank, present or to come, with a finding. */
  fail(code: CudaErrorCode, lines: readonly string[]): void {
    this.isOver = true;
    this.finding ??= { code, message: lines.join('\n') };
  }

  /** The operation of a rank that has called it, and whose stream has yet to reach it. */
  missingOperation(): Operation | undefined {
    return this.#parts.find((part) => part && !part.hasArrived)?.operation;
  }

  /** A rank without which it cannot end, and which will never come. */
  lostRank(): Communicator | undefined {
    return this.#members().find((comm, seat) => !this.isOver && (this.#parts[seat] ? comm.end : comm.fate()));
  }

  /** A rank that has left in good order without calling it. */
  leaver(): Communicator | undefined {
    return this.#members().find(
      ({ end, isFinalized }, seat) => !this.#parts[seat] && (end ? end.how === 'destroyed' : isFinalized),
    );
  }

  /** What each rank has called, as lines of a message. */
  describeRanks(): string[] {
    return this.#members().map((comm, seat) => {
      const { request } = this.#parts[seat] ?? {};
      const fate = comm.fate();
      if (!request) return `Rank ${comm.rank} has not called it${fate ? `, and ${fate}` : ''}.`;
      return `Rank ${comm.rank} called ${describeRequest(request)} on ${request.by}.${comm.end ? ` It ${fate}.` : ''}`;
    });
  }

  #members(): Communicator[] {
    return this.ranks.map((rank) => this.clique.members.get(rank) as Communicator);
  }
}
