// Which copy of each library the process has loaded. Handles pass between threads, so all must use the same copy, even
// if their environments would lead a search to different ones.

import { bequeath, inherited } from '@cu/base';

/**
 * A count of bytes, and then a line of `name="path"` for each library. A writer first reserves its bytes, so there is no
 * lock. A line that is half written still has NULs, and is not read.
 */
const memory =
  inherited<SharedArrayBuffer>('loadedLibraries') ?? bequeath('loadedLibraries', new SharedArrayBuffer(1 << 16));
const byteCount = new Int32Array(memory, 0, 1);
const lines = Buffer.from(memory, 4);

/** The path by which some thread has loaded the library, if any has. */
export function loadedPath(name: string): string | undefined {
  const all = lines.toString('utf8', 0, Atomics.load(byteCount, 0)).split('\n');
  const line = all.find((each) => each.startsWith(`${name}=`) && !each.includes('\0'));
  return line && JSON.parse(line.slice(name.length + 1));
}

/** Tells the other threads which copy of a library this one has loaded. */
export function publishLoadedPath(name: string, path: string): void {
  if (loadedPath(name) !== undefined) return;
  const line = Buffer.from(`\n${name}=${JSON.stringify(path)}\n`);
  line.copy(lines, Atomics.add(byteCount, 0, line.length));
}
