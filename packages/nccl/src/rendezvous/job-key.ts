// What tells one job from every other. Ranks meet only if they derive the same key.

import { createHash } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';

/** Hashes what identifies a job, as hexadecimal digits. */
export function digestOf(parts: readonly (string | undefined)[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

/**
 * Names the process that started this machine's ranks. A wrapper script may stand between it and a rank, so it is the
 * nearest ancestor that was not itself given the variable `sign`.
 */
export function launcherProcess(sign: string): string {
  let id = String(process.ppid);
  let namespace = '';
  try {
    // Containers that share a network still number their processes apart.
    namespace = readlinkSync('/proc/self/ns/pid');
    while (`\0${readFileSync(`/proc/${id}/environ`, 'latin1')}`.includes(`\0${sign}=`)) {
      id = /^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${id}/status`, 'latin1'))?.[1] ?? '0';
    }
  } catch {
    // A process that cannot be read is another user's, and so no wrapper of ours.
  }
  return `${namespace} ${id}`;
}
