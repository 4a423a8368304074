// Rank 0's side. It listens on one address, and only until all ranks have come.

import type { Socket } from 'node:net';
import type { Deadline } from '../rank/deadline.ts';
import { createJobServer } from './channel.ts';
import { badLaunch, type Rendezvous } from './launcher.ts';
import { type Answer, type MissingRanks, missingRanks, receive, send } from './wire.ts';

/** Beyond the job's own size, the oldest connection that has not said who it is makes way for a new one. */
const maxUnidentified = 64;
const maxNamed = 16;

const peerOf = ({ remoteAddress, remotePort }: Socket): string => `${remoteAddress} ${remotePort}`;

class Clients {
  readonly #size: number;
  readonly #ranks = new Map<number, Socket>();
  /** The TCP connections that have not said who they are, by their peers' addresses. */
  readonly #unidentified = new Map<string, Socket>();
  #hasChanged = false;

  constructor(size: number) {
    this.#size = size;
  }

  get missing(): MissingRanks {
    const size = this.#size;
    const ranks: number[] = [];
    for (let rank = 1; rank < size && ranks.length < maxNamed; rank++) if (!this.#ranks.has(rank)) ranks.push(rank);
    return { count: size - 1 - this.#ranks.size, ranks };
  }

  /** Takes note of a TCP connection, which may be anybody's. */
  accept(socket: Socket): void {
    const peer = peerOf(socket);
    const unidentified = this.#unidentified.set(peer, socket);
    for (const [oldestPeer, oldest] of unidentified) {
      if (unidentified.size <= this.#size + maxUnidentified) break;
      unidentified.delete(oldestPeer);
      oldest.destroy();
    }
    socket.on('close', () => unidentified.get(peer) === socket && unidentified.delete(peer));
  }

  /** Listens to a caller that has shown the job's key. */
  readHello(socket: Socket): void {
    const peer = peerOf(socket);
    socket.on('error', () => {});
    receive(socket, (hello) => (this.#unidentified.delete(peer) ? this.#admit(socket, hello) : socket.destroy()));
  }

  /** Tells the ranks who is missing, so that each can say so when its own time is up. */
  announceMissing(): void {
    if (this.#hasChanged) this.tell({ missing: this.missing });
    this.#hasChanged = false;
  }

  tell(answer: Answer): void {
    for (const socket of this.#ranks.values()) send(socket, answer);
  }

  close(): void {
    for (const socket of this.#unidentified.values()) socket.destroy();
    for (const socket of this.#ranks.values()) socket.unref().destroySoon();
  }

  #admit(socket: Socket, { size, rank }: Record<string, unknown>): void {
    const isRank = typeof rank === 'number' && Number.isInteger(rank) && rank > 0 && rank < this.#size;
    if (size !== this.#size || !isRank || this.#ranks.has(rank)) {
      send(socket, { refused: size !== this.#size ? 'size' : 'rank' });
      socket.destroySoon();
      return;
    }
    this.#ranks.set(rank, socket);
    this.#hasChanged = true;
    socket.on('close', () => {
      this.#ranks.delete(rank);
      this.#hasChanged = true;
    });
  }
}

/** Waits for every other rank, and then gives each the id that `makeId` returns. */
export async function handOutId(rendezvous: Rendezvous, deadline: Deadline, makeId: () => string): Promise<string> {
  const { host, port, size } = rendezvous;
  if (size === 1) return makeId();
  const clients = new Clients(size);
  let failure: Error | undefined;
  const server = createJobServer(rendezvous)
    .on('connection', (socket) => clients.accept(socket as Socket))
    .on('secureConnection', (socket) => clients.readHello(socket));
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
    clients.announceMissing();
    return clients.missing.count === 0;
  };
  const late = (): Error => {
    const bound = server.address();
    const isCutOff = !rendezvous.isLocal && typeof bound === 'object' && /^(127\.|::1$)/.test(bound?.address ?? '');
    const hint = `On this machine ${host} is a loopback address, which others cannot reach: set MASTER_ADDR to another.`;
    return missingRanks(rendezvous, clients.missing, isCutOff && hint);
  };
  try {
    await deadline.until(isComplete, late);
    const id = makeId();
    // First, so that a client which goes on to join again cannot come upon this rendezvous.
    server.close();
    clients.tell({ id });
    return id;
  } finally {
    server.close();
    clients.close();
  }
}
