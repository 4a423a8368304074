// The rendezvous speaks in lines of JSON. A client says who it is; rank 0 tells it who is missing, and at last the id.

import type { Socket } from 'node:net';
import { type CudaError, cudaError } from '@cu/base';
import type { Rendezvous } from './launcher.ts';

/** All that a client sends. */
export type Hello = Pick<Rendezvous, 'rank' | 'size'>;

/** The ranks that have not come: how many, and the first few. */
export interface MissingRanks {
  readonly count: number;
  readonly ranks: readonly number[];
}

/** What rank 0 sends. */
export type Answer =
  { readonly missing: MissingRanks } | { readonly id: string } | { readonly refused: 'size' | 'rank' };

const maxLineLength = 1024;

/** Sends one message. */
export function send(socket: Socket, message: Hello | Answer): void {
  socket.write(`${JSON.stringify(message)}\n`);
}

/** Passes on each message, whose fields could be anything. A peer that sends something else is cut off. */
export function receive(socket: Socket, onMessage: (message: Record<string, unknown>) => void): void {
  let rest = '';
  socket.setEncoding('latin1').on('data', (chunk: string) => {
    const lines = (rest + chunk).split('\n');
    rest = lines.pop() as string;
    if (rest.length > maxLineLength) socket.destroy();
    for (const line of lines) {
      if (socket.destroyed) return;
      const message = parse(line);
      if (message) onMessage(message);
      else socket.destroy();
    }
  });
}

function parse(line: string): Record<string, unknown> | undefined {
  try {
    const value = line.length <= maxLineLength && JSON.parse(line);
    return typeof value === 'object' && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}

/** The error for ranks that have not come. */
export function missingRanks(
  { host, port, size }: Rendezvous,
  { count, ranks }: MissingRanks,
  detail?: string | false,
): CudaError {
  const names = `${count === 1 ? 'Rank' : 'Ranks'} ${ranks.join(', ')}${count > ranks.length ? ` and ${count - ranks.length} more` : ''}`;
  return cudaError(
    'CU_NCCL_TIMEOUT',
    `${names} of ${size} did not join at ${host}, port ${port}.`,
    detail,
    'See whether every rank has started and can reach that port, or raise timeoutMs.',
  );
}
