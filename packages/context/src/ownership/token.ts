import { checkProtocol, cudaError, invalid, lostItsMemory, protocol, tokenType } from '@cu/base';
import type { SharedState } from '@cu/driver/internal';
import type { LedgerEntry } from './ledger-entry.ts';
import { unwatchReach } from './reclaim.ts';
import type { Share } from './share.ts';

declare const standsFor: unique symbol;

/**
 * A value for `postMessage` or `workerData`, which `adopt` turns into a `T` on any thread of this process.
 *
 * `postMessage` refuses the objects themselves. An adopted thing holds its context. A Worker gives up what it held when
 * it ends, also by `process.exit()` or an uncaught error.
 */
export interface Token<T> {
  readonly [standsFor]: T;
}

/** What a token is on the inside. */
export interface TokenData {
  readonly cuToken: string;
  readonly protocol: number;
  readonly shared: SharedState;
  readonly entry: number;
  readonly context: number | undefined;
  /** Only for a transfer: whether it has been adopted. */
  readonly taken: Int32Array | undefined;
  readonly details: unknown;
}

/** Makes a token of a share. A transfer's token is itself a holder, until it is adopted. */
export function createToken<T>(type: string, share: Share, details: unknown, isTransfer: boolean): Token<T> {
  const { entry, context } = share;
  share.isShared = true;
  unwatchReach(share);
  share.handOver();
  if (isTransfer) {
    entry.acquire();
    if (context && context.entry !== entry) context.entry.acquire();
  }
  const data: TokenData = {
    cuToken: type,
    protocol,
    shared: entry.ledger.shared,
    entry: entry.identity,
    context: context?.entry.identity,
    taken: isTransfer ? new Int32Array(new SharedArrayBuffer(4)) : undefined,
    details,
  };
  return data as unknown as Token<T>;
}

/** The contents of a token that was given to `type.adopt`, after checking it. */
export function readToken(type: string, token: unknown): TokenData {
  const given = tokenType(token);
  if (given === undefined) {
    const remedy = 'Objects do not survive postMessage or workerData: send their share() or transfer() instead.';
    throw invalid(`${type}.adopt`, 'a token', token, remedy);
  }
  if (given !== type) {
    throw cudaError('CU_INVALID_ARGUMENT', `${type}.adopt was given the token of a ${given}.`, `Use ${given}.adopt.`);
  }
  const data = token as TokenData;
  checkProtocol(data.protocol, 'tokens');
  if (!(data.shared?.memory instanceof SharedArrayBuffer)) throw lostItsMemory(`${type}.adopt`);
  return data;
}

/** Becomes a holder of `entry` through a token, and says whether the entry still lives. */
export function acquireByToken(type: string, { taken }: TokenData, entry: LedgerEntry): boolean {
  if (!taken) return entry.acquire();
  if (Atomics.exchange(taken, 0, 1) === 0) return entry.isLive;
  throw cudaError(
    'CU_DISPOSED',
    `This ${type} token came from transfer(), and has already been adopted.`,
    'A token from share() is good for any number of adoptions.',
  );
}

/** The error for a token whose resource has ended. */
export function tokenIsGone(type: string): Error {
  return cudaError(
    'CU_DISPOSED',
    `The ${type} of this token is gone: its last holder was disposed, or its context ended.`,
    'Keep a holder until the other thread has adopted the token, or use transfer(), whose token is a holder.',
  );
}
