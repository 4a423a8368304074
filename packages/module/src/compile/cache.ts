// The disk cache. An entry is one file, which appears by a rename and starts with the hash of its key and contents, so
// writers need no lock and a damaged entry is a miss. A cache that cannot be used costs time, and is never an error.
// An entry is code that will run, so neither a folder nor an entry is trusted if another user can write to it.

import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { cudaError, environment, homeFolder, replaceFile } from '@cu/base';
import { attempt } from '../io/files.ts';

/** Where the cache is, and how large it may grow. */
export interface DiskCache {
  readonly folder: string;
  readonly maxBytes: number;
}

const defaultMaxBytes = 256 << 20;
const checksumBytes = 32;
/** The folder may be one that the user has other things in, and only these are ever removed. */
const ownFile = /^[0-9a-f]{64}\.build(\.[0-9a-f-]+)?$/;

/** The cache that the environment asks for. */
export function chosenCache(): DiskCache {
  const { CU_CACHE_DIR, CU_CACHE_MAX_BYTES } = environment();
  if (CU_CACHE_MAX_BYTES && !/^\d+$/.test(CU_CACHE_MAX_BYTES)) {
    throw cudaError('CU_INVALID_ARGUMENT', `CU_CACHE_MAX_BYTES needs a number of bytes, not "${CU_CACHE_MAX_BYTES}".`);
  }
  return {
    folder: resolve(CU_CACHE_DIR || defaultFolder()),
    maxBytes: Number(CU_CACHE_MAX_BYTES || defaultMaxBytes),
  };
}

function defaultFolder(): string {
  const folder = platformFolder();
  return folder ? join(folder, 'cu') : join(tmpdir(), `cu-cache-${process.geteuid?.() ?? 'user'}`);
}

/** Where the system keeps a user's caches. It has no such place for a user without a home. */
function platformFolder(): string | undefined {
  const { LOCALAPPDATA, XDG_CACHE_HOME } = environment();
  const home = homeFolder();
  if (process.platform === 'win32') return LOCALAPPDATA || (home && join(home, 'AppData', 'Local'));
  if (process.platform === 'darwin') return home && join(home, 'Library', 'Caches');
  return XDG_CACHE_HOME && isAbsolute(XDG_CACHE_HOME) ? XDG_CACHE_HOME : home && join(home, '.cache');
}

/** Whether the cache's folder is there, and another user can write to it. It is then neither read nor written. */
export function isExposed({ folder }: DiskCache): boolean {
  const stats = attempt(() => fs.statSync(folder, { throwIfNoEntry: false }));
  return stats !== undefined && !isPrivate(stats);
}

/** Whether only this user and root can write to it. Windows has neither owners nor permissions of this kind. */
function isPrivate({ uid, mode }: fs.Stats): boolean {
  const user = process.geteuid?.();
  return user === undefined || ((uid === user || uid === 0) && (mode & 0o022) === 0);
}

/** The open file is asked for its owner, since its name could be given to another after a check. */
function readPrivate(path: string): Buffer | undefined {
  const file = fs.openSync(path, 'r');
  try {
    return isPrivate(fs.fstatSync(file)) ? fs.readFileSync(file) : undefined;
  } finally {
    fs.closeSync(file);
  }
}

/** The hash of plain data, which may hold Maps. */
export function digestOf(value: unknown): string {
  const text = JSON.stringify(value, (_, item) => (item instanceof Map ? [...item] : item));
  return createHash('sha256').update(text).digest('hex');
}

/** What was stored under `key`, if it is there and whole. */
export function readEntry<T>(cache: DiskCache, key: string): T | undefined {
  const path = join(cache.folder, `${key}.build`);
  return attempt(() => {
    const entry = isExposed(cache) ? undefined : readPrivate(path);
    if (!entry) return undefined;
    const contents = entry.subarray(checksumBytes);
    if (!checksumOf(key, contents).equals(entry.subarray(0, checksumBytes))) return undefined;
    attempt(() => fs.utimesSync(path, new Date(), new Date()));
    return deserialize(contents) as T;
  });
}

/** Stores `value`, and removes the entries that were used longest ago until the cache is within its size. */
export function writeEntry(cache: DiskCache, key: string, value: unknown): void {
  const contents = serialize(value);
  const path = join(cache.folder, `${key}.build`);
  if (isExposed(cache)) return;
  if (checksumBytes + contents.length <= cache.maxBytes) {
    attempt(() => {
      fs.mkdirSync(cache.folder, { recursive: true, mode: 0o700 });
      // An entry that is replaced would pass on its owner and its permissions.
      if (attempt(() => !isPrivate(fs.statSync(path)))) fs.rmSync(path);
      replaceFile.sync(path, Buffer.concat([checksumOf(key, contents), contents]));
    });
  }
  attempt(() => trim(cache));
}

function trim({ folder, maxBytes }: DiskCache): void {
  const entries = fs
    .readdirSync(folder)
    .filter((name) => ownFile.test(name))
    .map((name) => join(folder, name))
    .flatMap((path) => attempt(() => ({ path, stats: fs.statSync(path) })) ?? [])
    .sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs);
  let totalBytes = 0;
  for (const { path, stats } of entries) {
    totalBytes += stats.size;
    if (totalBytes > maxBytes) attempt(() => fs.rmSync(path));
  }
}

function checksumOf(key: string, contents: Uint8Array): Buffer {
  return createHash('sha256').update(key).update(contents).digest();
}
