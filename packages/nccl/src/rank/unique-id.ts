import { invalid } from '@cu/base';
import type { Backend } from '@cu/driver';
import { configure, ncclOf } from './library.ts';

/** What a unique id says. */
export interface UniqueId {
  /** NCCL's own id, in hexadecimal. */
  readonly digits: string;
  /** Whether all ranks are on one machine. */
  readonly isLocal: boolean;
}

const pattern = /^nccl-(local|network)-([0-9a-f]{256})$/;

/** Makes an id. From now until its ranks have joined, NCCL listens for them in this process. */
export function makeId(call: string, cu: Backend, { isLocal }: { isLocal: boolean }): string {
  configure(call, { isLocal });
  return `nccl-${isLocal ? 'local' : 'network'}-${ncclOf(call, cu).ncclGetUniqueId()}`;
}

/** Whether `value` has the form of an id. */
export function isId(value: unknown): value is string {
  return typeof value === 'string' && pattern.test(value);
}

/** Reads an id that a user gave. */
export function readId(call: string, id: unknown): UniqueId {
  if (!isId(id)) throw invalid(call, 'the string that Communicator.uniqueId() returned', id);
  const [, reach, digits] = pattern.exec(id) as string[];
  return { digits: digits as string, isLocal: reach === 'local' };
}
