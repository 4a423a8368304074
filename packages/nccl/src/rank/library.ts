// NCCL itself, the settings that it reads from the environment, and the unique ids that it makes.

import { cannot, cudaError, invalid } from '@cu/base';
import type { Backend, LibraryApi } from '@cu/driver';
import { internals, nativeVariable, setNativeVariable } from '@cu/driver/internal';

/** NCCL's functions. */
export type Nccl = LibraryApi<'nccl'>;

/** The backend's NCCL. Throws `CU_NO_LIBRARY` if it has none. */
export function ncclOf(call: string, cu: Backend): Nccl {
  const nccl = cu.library('nccl');
  if (nccl) return nccl;
  throw cudaError('CU_NO_LIBRARY', `${call} needs NCCL.`, ...cu[internals].libraryAccount('nccl').whyNot);
}

/** NCCL's way to name exactly the loopback interface. */
const loopbackOnly = '=lo';

const defaults = {
  // Its monitoring service would listen on two more ports, for the life of the process.
  NCCL_RAS_ENABLE: '0',
  // Otherwise ranks connect at their first collective, which then blocks its thread until the others have called it.
  NCCL_RUNTIME_CONNECT: '0',
  // Before 2.23, ranks of one process would use each other's arrays directly, and a pool's memory is closed to peers.
  NCCL_P2P_DIRECT_DISABLE: '1',
};

/** Gives NCCL's variables our defaults, where the user has set none. NCCL reads them once for the process. */
export function configure(call: string, { isLocal }: { isLocal: boolean }): void {
  if (!isLocal && nativeVariable('NCCL_SOCKET_IFNAME') === loopbackOnly) {
    throw cannot(
      call,
      'reach other machines: NCCL is confined to loopback in this process',
      'A communicator for one machine does that, for good. To have both kinds, set NCCL_SOCKET_IFNAME yourself.',
    );
  }
  for (const [name, value] of Object.entries(isLocal ? { ...defaults, NCCL_SOCKET_IFNAME: loopbackOnly } : defaults)) {
    if (!nativeVariable(name)) setNativeVariable(name, value);
  }
}

const idPattern = /^nccl-(local|network)-([0-9a-f]{256})$/;

/** Makes an id. From now until its ranks have joined, NCCL listens for them in this process. */
export function makeId(call: string, cu: Backend, { isLocal }: { isLocal: boolean }): string {
  configure(call, { isLocal });
  return `nccl-${isLocal ? 'local' : 'network'}-${ncclOf(call, cu).ncclGetUniqueId()}`;
}

/** Whether `value` has the form of an id. */
export function isId(value: unknown): value is string {
  return typeof value === 'string' && idPattern.test(value);
}

/** Reads an id that a user gave: NCCL's own id in hexadecimal, and whether all ranks are on one machine. */
export function readId(call: string, id: unknown): { digits: string; isLocal: boolean } {
  if (!isId(id)) throw invalid(call, 'the string that Communicator.uniqueId() returned', id);
  const [, reach, digits] = idPattern.exec(id) as string[];
  return { digits: digits as string, isLocal: reach === 'local' };
}
