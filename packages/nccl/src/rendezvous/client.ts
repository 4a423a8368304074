// The side of every rank but 0.

import { connect, type Socket } from 'node:net';
import { now } from '@cu/base';
import type { Deadline } from '../rank/deadline.ts';
import { isId } from '../rank/library.ts';
import { isWrongKey, secure } from './channel.ts';
import { badLaunch, type Rendezvous } from './launcher.ts';
import { type MissingRanks, missingRanks, receive, send } from './wire.ts';

const retryMs = 100;
const otherJob =
  'Another job has that port: give this one its own, as CU_NCCL_PORT. If it is the same job, its ranks differ in CU_NCCL_JOB or CU_NCCL_SECRET.';
const otherProgram = 'What listens there does not answer as rank 0. Give the job a free port, as CU_NCCL_PORT.';
const rankZero: MissingRanks = { count: 1, ranks: [0] };

/** Asks rank 0 for the id, again and again until it listens. */
export async function fetchId(rendezvous: Rendezvous, deadline: Deadline): Promise<string> {
  const { host, port, rank, size } = rendezvous;
  let socket: Socket | undefined;
  let retryAt = 0;
  let id: string | undefined;
  let failure: Error | undefined;
  /** Set once rank 0 has let this rank in. */
  let missing: MissingRanks | undefined;
  let obstacle = 'Nothing there has answered.';

  const onAnswer = (answer: Record<string, unknown>): void => {
    if (isId(answer.id)) id = answer.id;
    else if (isMissingRanks(answer.missing)) missing = answer.missing;
    else if (answer.refused === 'size') failure = badLaunch(`Rank ${rank} has a size of ${size}, and rank 0 another.`);
    else if (answer.refused === 'rank') failure = badLaunch(`Two processes of this job both have rank ${rank}.`);
  };
  const onClose = (): void => {
    if (missing)
      failure = missingRanks(rendezvous, missing.count > 0 ? missing : rankZero, 'Rank 0 has given up, or ended.');
    socket = undefined;
    retryAt = now() + retryMs;
  };
  const startTls = (connection: Socket): Socket => {
    if (obstacle !== otherJob) obstacle = otherProgram;
    const channel = secure(connection, rendezvous);
    channel.on('secureConnect', () => send(channel, { rank, size }));
    receive(channel, onAnswer);
    // This rank keeps trying, because the other job may soon be done with the port.
    channel.on('error', (error) => {
      if (isWrongKey(error)) obstacle = otherJob;
    });
    return channel.on('close', onClose);
  };
  const tryToConnect = (): Socket => {
    const attempt = connect({ host, port, noDelay: true }, () => {
      // While nothing listens, TCP can connect a socket to itself, which would keep rank 0 from the port.
      if (attempt.localPort === port && attempt.localAddress === attempt.remoteAddress) attempt.resetAndDestroy();
      else socket = startTls(attempt.off('close', onClose));
    });
    attempt.on('error', ({ code }: NodeJS.ErrnoException) => {
      obstacle = `The last attempt to connect ended in ${code}.`;
    });
    return attempt.on('close', onClose);
  };
  const hasId = (): boolean => {
    if (id) return true;
    if (failure) throw failure;
    if (now() >= retryAt) socket ??= tryToConnect();
    return false;
  };
  try {
    await deadline.until(hasId, () =>
      missing?.count ? missingRanks(rendezvous, missing) : missingRanks(rendezvous, rankZero, obstacle),
    );
    return id as string;
  } finally {
    socket?.destroy();
  }
}

function isMissingRanks(value: unknown): value is MissingRanks {
  const { count, ranks } = (value ?? {}) as Partial<MissingRanks>;
  return Number.isInteger(count) && Array.isArray(ranks) && ranks.every(Number.isInteger);
}
