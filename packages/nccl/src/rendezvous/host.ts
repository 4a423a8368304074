// Rank 0's side. It listens on one address, and only until all ranks have come.

import type { Socket } from 'node:net';
import type { Deadline } from '../deadline.ts';
import { badLaunch, type Meeting } from '../launcher.ts';
import { createJobServer } from './channel.ts';
import { type Absence, type Answer, missingRanks, receive, send } from './wire.ts';

/** Beyond the job's own size, the oldest connection that has not said who it is makes way for a new one. */
const maxStrangers = 64;
const maxNamed = 16;

const peerOf = ({ remoteAddress, remotePort }: Socket): string => `${remoteAddress} ${remotePort}`;

class Lobby {
  readonly #meeting: Meeting;
  readonly #guests = new Map<number, Socket>();
  /** The TCP connections that have not said who they are, by their peers' addresses. */
  readonly #strangers = new Map<string, Socket>();
  #hasNews = false;

  constructor(meeting: Meeting) {
    this.#meeting = meeting;
  }

  get absence(): Absence {
    const { size } = this.#meeting;
    const ranks: number[] = [];
    for (let rank = 1; rank < size && ranks.length < maxNamed; rank++) if (!this.#guests.has(rank)) ranks.push(rank);
    return { count: size - 1 - this.#guests.size, ranks };
  }

  /** Takes note of a TCP connection, which may be anybody's. */
  accept(socket: Socket): void {
    const peer = peerOf(socket);
    const strangers = this.#strangers.set(peer, socket);
    for (const [oldestPeer, oldest] of strangers) {
      if (strangers.size <= this.#meeting.size + maxStrangers) break;
      strangers.delete(oldestPeer);
      oldest.destroy();
    }
    socket.on('close', () => strangers.get(peer) === socket && strangers.delete(peer));
  }

  /** Listens to a caller that has shown the job's key. */
  hear(socket: Socket): void {
    const peer = peerOf(socket);
    socket.on('error', () => {});
    receive(socket, (hello) => (this.#strangers.delete(peer) ? this.#admit(socket, hello) : socket.destroy()));
  }

  /** Tells the guests who is missing, so that each can say so when its own time is up. */
  spreadNews(): void {
    if (this.#hasNews) this.tell({ missing: this.absence });
    this.#hasNews = false;
  }

  tell(answer: Answer): void {
    for (const socket of this.#guests.values()) send(socket, answer);
  }

  close(): void {
    for (const socket of this.#strangers.values()) socket.destroy();
    for (const socket of this.#guests.values()) socket.unref().destroySoon();
  }

  #admit(socket: Socket, { size, rank }: Record<string, unknown>): void {
    const meeting = this.#meeting;
    const isFree = (rank: unknown): rank is number =>
      typeof rank === 'number' && Number.isInteger(rank) && rank > 0 && rank < meeting.size && !this.#guests.has(rank);
    if (size !== meeting.size || !isFree(rank)) {
      send(socket, { refused: size !== meeting.size ? 'size' : 'rank' });
      socket.destroySoon();
      return;
    }
    this.#guests.set(rank, socket);
    this.#hasNews = true;
    socket.on('close', () => {
      this.#guests.delete(rank);
      this.#hasNews = true;
    });
  }
}

/** Waits for every other rank, and then gives each the id that `makeId` returns. */
export async function handOutId(meeting: Meeting, deadline: Deadline, makeId: () => string): Promise<string> {
  const { host, port, size } = meeting;
  if (size === 1) return makeId();
  const lobby = new Lobby(meeting);
  let failure: Error | undefined;
  const server = createJobServer(meeting)
    .on('connection', (socket) => lobby.accept(socket as Socket))
    .on('secureConnection', (socket) => lobby.hear(socket));
  server.on('error', (error) => {
    failure = error;
  });
  server.listen({ host, port, exclusive: true });

  const isComplete = (): boolean => {
    if (failure) {
      throw badLaunch(
        `Rank 0 cannot listen at ${host}, port ${port}: ${failure.message}.`,
        "Give every rank a free port as CU_NCCL_PORT. Across machines, MASTER_ADDR must be an address of rank 0's.",
      );
    }
    lobby.spreadNews();
    return lobby.absence.count === 0;
  };
  const late = (): Error => {
    const bound = server.address();
    const isCutOff = !meeting.isLocal && typeof bound === 'object' && /^(127\.|::1$)/.test(bound?.address ?? '');
    const hint = `On this machine ${host} is a loopback address, which others cannot reach: set MASTER_ADDR to another.`;
    return missingRanks(meeting, lobby.absence, ...(isCutOff ? [hint] : []));
  };
  try {
    await deadline.until(isComplete, late);
    const id = makeId();
    // First, so that a guest which goes on to join again cannot come upon this meeting.
    server.close();
    lobby.tell({ id });
    return id;
  } finally {
    server.close();
    lobby.close();
  }
}
