// Writing a file so that it is never seen half written, and a failure leaves what was there.

import { randomBytes } from 'node:crypto';
import { access, constants, open, readlink, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';

/** Makes `chunks` the contents of the file at `path`, by way of a new file beside it. */
export async function replaceFile(
  path: string,
  chunks: AsyncIterable<Uint8Array>,
  signal?: AbortSignal,
): Promise<void> {
  const old = await stat(path).catch(ifMissing);
  // A pipe or a device must stay what it is, and has no contents to lose.
  if (old && !old.isFile()) return writeFile(path, chunks, { signal });
  // Renaming asks only the folder for permission.
  if (old) await access(path, constants.W_OK);

  const target = await followLinks(path);
  const draft = join(dirname(target), `.cu-save-${randomBytes(6).toString('hex')}`);
  const file = await open(draft, 'wx', old?.mode);
  try {
    try {
      await writeFile(file, chunks, { signal });
      if (old) {
        // The mask has had its say in `open`, and a crash must not find the name moved and the bytes unwritten.
        await file.chmod(old.mode);
        await file.datasync();
      }
    } finally {
      await file.close();
    }
    signal?.throwIfAborted();
    await rename(draft, target);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

/** Where a write to `path` would land, even through a link to a file that is not there yet. */
async function followLinks(path: string): Promise<string> {
  const link = await readlink(path).catch(() => undefined);
  return link === undefined ? path : followLinks(resolve(await realpath(dirname(path)), link));
}

function ifMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}
