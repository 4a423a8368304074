// The disk cache. An entry is one file, which appears by a rename and starts with the hash of its key and contents, so
// writers need no lock and a damaged entry is a miss. A cache that cannot be used costs time, and is never an error.

import { createHash, randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { cudaError } from '@cu/driver/internal';

/** Where the cache is, and how large it may grow. */
export interface Cache {
  readonly folder: string;
  readonly maxBytes: number;
}

const defaultMaxBytes = 256 << 20;
const checksumBytes = 32;
/** The folder may be one that the user has other things in, and only these are ever removed. */
const ownFile = /^[0-9a-f]{64}\.build(\.[0-9a-f-]{36})?$/;

/** The cache that the environment asks for. */
export function chosenCache(): Cache {
  const { CU_CACHE_DIR, CU_CACHE_MAX_BYTES } = process.env;
  if (CU_CACHE_MAX_BYTES && !/^\d+$/.test(CU_CACHE_MAX_BYTES)) {
    throw cudaError('CU_INVALID_ARGUMENT', `CU_CACHE_MAX_BYTES needs a number of bytes, not "${CU_CACHE_MAX_BYTES}".`);
  }
  return {
    folder: resolve(CU_CACHE_DIR || join(platformFolder(), 'cu')),
    maxBytes: Number(CU_CACHE_MAX_BYTES || defaultMaxBytes),
  };
}

function platformFolder(): string {
  const { LOCALAPPDATA, XDG_CACHE_HOME } = process.env;
  if (process.platform === 'win32') return LOCALAPPDATA || join(homedir(), 'AppData', 'Local');
  if (process.platform === 'darwin') return join(homedir(), 'Library', 'Caches');
  return XDG_CACHE_HOME && isAbsolute(XDG_CACHE_HOME) ? XDG_CACHE_HOME : join(homedir(), '.cache');
}

/** The hash of plain data, which may hold Maps. */
export function digestOf(value: unknown): string {
  const text = JSON.stringify(value, (_, item) => (item instanceof Map ? [...item] : item));
  return createHash('sha256').update(text).digest('hex');
}

/** What was stored under `key`, if it is there and whole. */
export function readEntry<T>({ folder }: Cache, key: string): T | undefined {
  const path = join(folder, `${key}.build`);
  return attempt(() => {
    const entry = fs.readFileSync(path);
    const contents = entry.subarray(checksumBytes);
    if (!checksumOf(key, contents).equals(entry.subarray(0, checksumBytes))) return undefined;
    attempt(() => fs.utimesSync(path, new Date(), new Date()));
    return deserialize(contents) as T;
  });
}

/** Stores `value`, and removes the entries that were used longest ago until the cache is within its size. */
export function writeEntry(cache: Cache, key: string, value: unknown): void {
  const contents = serialize(value);
  const path = join(cache.folder, `${key}.build`);
  const draft = `${path}.${randomUUID()}`;
  if (checksumBytes + contents.length <= cache.maxBytes) {
    attempt(() => {
      fs.mkdirSync(cache.folder, { recursive: true, mode: 0o700 });
      fs.writeFileSync(draft, Buffer.concat([checksumOf(key, contents), contents]));
      fs.renameSync(draft, path);
    });
    attempt(() => fs.rmSync(draft, { force: true }));
  }
  attempt(() => trim(cache));
}

function trim({ folder, maxBytes }: Cache): void {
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

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
