// The rendezvous runs over TLS, with the job's key as the pre-shared key. So each side proves that it belongs to the job
// without sending the key, and nobody else can read the unique id.

import type { Socket } from 'node:net';
import { connect, createServer, type Server, type TLSSocket } from 'node:tls';
import type { Rendezvous } from './launcher.ts';

/** Only suites that need the key. TLS 1.3 would let a server ignore the key and show a certificate instead. */
const protocol = { ciphers: 'ECDHE-PSK-CHACHA20-POLY1305:PSK-AES256-GCM-SHA384', maxVersion: 'TLSv1.2' } as const;

/** A server that emits 'secureConnection' only for callers that have the job's key. */
export function createJobServer({ key }: Rendezvous): Server {
  return createServer({ ...protocol, noDelay: true, pskCallback: () => Buffer.from(key, 'hex') });
}

/** Wraps a connection to rank 0. The result emits 'secureConnect' only if the other side has the job's key. */
export function secure(socket: Socket, { key }: Rendezvous): TLSSocket {
  return connect({
    ...protocol,
    socket,
    pskCallback: () => ({ identity: 'rank', psk: Buffer.from(key, 'hex') }),
    // There is no certificate with a name to check.
    checkServerIdentity: () => undefined,
  });
}

/** Whether a connection failed because the other side has another key. */
export function isWrongKey({ code = '' }: NodeJS.ErrnoException): boolean {
  return /BAD_RECORD_MAC|DECRYPT_ERROR/.test(code);
}
