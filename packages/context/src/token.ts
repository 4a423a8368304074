import { checkProtocol, cudaError, hasCode, invalid, protocol } from '@cu/base';
import { type Backend, backend } from '@cu/driver';
import { internals, type SharedState } from '@cu/driver/internal';
import { releaseContext } from './context-end.ts';
import { join } from './context-start.ts';
import type { ContextState } from './context-state.ts';
import { Ledger } from './ledger.ts';
import { unwatchReach } from './reclaim.ts';
import type { Row } from './row.ts';
import type { Share } from './share.ts';
import { describeThread } from './thread.ts';

declare const standsFor: unique symbol;

/** A value for `postMessage` or `workerData`, which `adopt` turns into a `T` on any thread of this process. */
export interface Token<T> {
  readonly [standsFor]: T;
}

interface TokenData {
  readonly cuToken: string;
  readonly protocol: number;
  readonly shared: SharedState;
  readonly row: number;
  readonly context: number | undefined;
  /** Only for a transfer: whether it has been adopted. */
  readonly taken: Int32Array | undefined;
  readonly details: unknown;
}

/** What an adopter gets: a hold on the row, and on the context if the row is owned by one. */
export interface Redeemed<Details> {
  readonly row: Row;
  readonly context: ContextState;
  readonly details: Details;
}

/** Makes a token of a share. A transfer's token is itself a holder, until it is adopted. */
export function mint<T>(type: string, share: Share, details: unknown, isTransfer: boolean): Token<T> {
  const { row, context } = share;
  share.isShared = true;
  unwatchReach(share);
  share.handOver();
  if (isTransfer) {
    row.acquire();
    if (context && context.row !== row) context.row.acquire();
  }
  const data: TokenData = {
    cuToken: type,
    protocol,
    shared: row.ledger.shared,
    row: row.identity,
    context: context?.row.identity,
    taken: isTransfer ? new Int32Array(new SharedArrayBuffer(4)) : undefined,
    details,
  };
  return data as unknown as Token<T>;
}

/** The class that a token is for, if `value` is one. */
export function tokenType(value: unknown): string | undefined {
  return (value as Partial<TokenData> | null | undefined)?.cuToken;
}

/** Takes a hold through a token of something that belongs to no context. */
export function redeemFree<Details>(type: string, token: unknown): Omit<Redeemed<Details>, 'context'> {
  const data = read(type, token);
  const row = new Ledger(data.shared).identified(data.row);
  if (!take(type, data, row)) throw gone(type);
  return { row, details: data.details as Details };
}

/** Takes a hold through a token of a context, or of something that a context owns. */
export function redeem<Details>(type: string, token: unknown): Redeemed<Details> {
  const data = read(type, token);
  const cu = backendFor(type, data.shared);
  const contextRow = new Ledger(data.shared).identified(data.context as number);
  if (!take(type, data, contextRow)) throw gone(type);

  const context = join(cu, contextRow);
  const row = data.row === data.context ? context.row : context.ledger.identified(data.row);
  if (row !== context.row && !(data.taken ? row.isLive : row.acquire())) {
    releaseContext(context);
    throw gone(type);
  }
  return { row, context, details: data.details as Details };
}

function read(type: string, token: unknown): TokenData {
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

/** The error for a token that was copied in a way that does not share memory. */
export function lostItsMemory(call: string): Error {
  return cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} was given a token that has lost its shared memory.`,
    'Send tokens by postMessage or workerData. They do not survive JSON, or the way to another process.',
  );
}

function take(type: string, { taken }: TokenData, row: Row): boolean {
  if (!taken) return row.acquire();
  if (Atomics.exchange(taken, 0, 1) === 0) return row.isLive;
  throw cudaError(
    'CU_DISPOSED',
    `This ${type} token came from transfer(), and has already been adopted.`,
    'A token from share() is good for any number of adoptions.',
  );
}

function gone(type: string): Error {
  return cudaError(
    'CU_DISPOSED',
    `The ${type} of this token is gone: its last holder was disposed, or its context ended.`,
    'Keep a holder until the other thread has adopted the token, or use transfer(), whose token is a holder.',
  );
}

function backendFor(type: string, { machine }: SharedState): Backend {
  let ours = 'no backend';
  try {
    const cu = backend();
    if (cu[internals].shared.machine === machine) {
      // It is what makes this thread pass over a stale libcuda, as the token's thread did.
      cu.cuInit(0);
      return cu;
    }
    ours =
      machine === 'libcuda' || cu[internals].shared.machine === 'libcuda' ? cu[internals].description : 'another one';
  } catch (error) {
    if (!hasCode(error, 'CU_NO_DRIVER')) throw error;
  }
  const theirs = machine === 'libcuda' ? 'libcuda' : 'one simulated machine';
  throw cudaError(
    'CU_WRONG_BACKEND',
    `This ${type} token is from ${theirs}, and ${describeThread()} is on ${ours}.`,
    'Call setBackend(simulator()) once, before starting Workers: they inherit it, and need no simulator of their own.',
  );
}
