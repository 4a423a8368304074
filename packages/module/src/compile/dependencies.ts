// The files that a compiler reads by itself: the toolkit's headers, the host's, and those that a variable such as CPATH
// leads to. They are known only afterwards, so they are kept with a build, which is good for as long as they are unchanged.

import { createHash } from 'node:crypto';
import { existsSync, readFileSync, realpathSync, type Stats } from 'node:fs';
import { basename, dirname, isAbsolute, sep } from 'node:path';
import { attempt, statOf } from '../io/files.ts';
import { decodeText } from '../io/text.ts';
import type { Reads } from './compiler.ts';
import { isTemporaryHeader } from './headers/own-folder.ts';
import { includesOf } from './sources.ts';

/** What a build depends on besides its key. */
export interface Dependencies {
  readonly files: readonly { readonly path: string; readonly stamp: string; readonly digest: string }[];
  /** The places where a new header would be found, ahead of one that was read or in place of none. */
  readonly absent: readonly string[];
}

/** Some file systems keep times in steps of up to two seconds. */
const coarseStepMs = 2000;

/**
 * What compiling `texts` depended on, unless some of it has changed since `startMs`. Where the compiler does not say
 * what it read, that is every header that the texts may include.
 */
export function dependenciesOf(texts: readonly string[], reads: Reads, startMs: number): Dependencies | undefined {
  const toRead = new Set(reads.files);
  const isThere = new Map<string, boolean>();
  function follow(text: string, own: readonly string[]): void {
    for (const { name, isQuoted, isNext } of includesOf(text)) {
      const folders = isQuoted ? [...own, ...reads.folders] : reads.folders;
      for (const path of isAbsolute(name) ? [name] : folders.map((folder) => `${folder}${sep}${name}`)) {
        if (!isThere.has(path)) isThere.set(path, statOf(path) !== undefined);
        if (!isThere.get(path)) continue;
        if (!reads.files) toRead.add(path);
        if (!isNext) break;
      }
    }
  }

  for (const text of texts) follow(text, []);
  const files: Dependencies['files'][number][] = [];
  const identities = new Set<string>();
  // The loop also visits the files that it adds.
  for (const path of toRead) {
    const [bytes, stats] = [contentsOf(path), statOf(path)];
    if (!bytes || !stats || stats.ctimeMs + (stats.ctimeMs % 1000 === 0 ? coarseStepMs : 0) > startMs) return undefined;
    // Through `..`, the same file in the same folder has names without end.
    const identity = `${realpathSync.native(dirname(path))}${sep}${basename(path)}`;
    if (identities.has(identity)) continue;
    identities.add(identity);
    if (!isTemporaryHeader(path)) files.push({ path, stamp: summaryOf(stats), digest: hashOfBytes(bytes) });
    follow(decodeText(bytes), [dirname(path)]);
  }
  const absent = [...isThere].flatMap(([path, isFound]) =>
    isFound || isTemporaryHeader(path) ? [] : firstMissing(path),
  );
  return { files, absent: [...new Set(absent)] };
}

/** Whether a compiler would read the same again. A file that has only been copied or touched is the same. */
export function areUnchanged({ files, absent }: Dependencies): boolean {
  return (
    files.every(({ path, stamp, digest }) => {
      const stats = statOf(path);
      return stats !== undefined && (summaryOf(stats) === stamp || hashOfBytes(contentsOf(path)) === digest);
    }) && !absent.some((path) => (path.endsWith(sep) ? existsSync(path) : statOf(path)))
  );
}

/** A missing folder, written with a closing separator, stands for all the headers that were looked for under it. */
function firstMissing(path: string): string {
  let missing = path;
  for (let folder = dirname(path); !existsSync(folder) && folder !== dirname(folder); folder = dirname(folder)) {
    missing = folder + sep;
  }
  return missing;
}

function summaryOf({ size, mtimeMs, ctimeMs, ino }: Stats): string {
  return `${size} ${mtimeMs} ${ctimeMs} ${ino}`;
}

function hashOfBytes(bytes: Buffer | undefined): string {
  return bytes ? createHash('sha256').update(bytes).digest('base64') : '';
}

function contentsOf(path: string): Buffer | undefined {
  return attempt(() => readFileSync(path));
}
