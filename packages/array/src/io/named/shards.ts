// A model in several .safetensors files, with an index in JSON whose "weight_map" gives each tensor's file.

import { dirname, join } from 'node:path';
import { invalidFile } from '../npy/source.ts';
import { type Archive, leavesFolder, originOf, quote } from './archive.ts';
import { isObject, readJson } from './json.ts';
import type { OpenFile, OpenFiles } from './open-files.ts';
import { type Named, openSafetensors } from './safetensors.ts';

/** How the name of an index ends, when it is saved. */
export const indexSuffix = '.safetensors.index.json';

/** Reads and checks an index. A shard is opened when one of its tensors is asked for. */
export async function openIndex(files: OpenFiles, index: OpenFile): Promise<Archive> {
  const json = await readJson(index, 'it', 0, index.byteLength);
  if (!isObject(json) || !isObject(json.weight_map)) {
    throw invalidFile(index, 'it has no object "weight_map"', `The name of an index of shards ends in ${indexSuffix}.`);
  }
  const paths = new Map<string, string>();
  for (const [name, shard] of Object.entries(json.weight_map)) {
    if (typeof shard !== 'string' || shard === '' || leavesFolder(shard)) {
      const remedy = "A shard must be in the index's folder or below it, and be given by a relative path.";
      throw invalidFile(originOf(index, name), `its shard is ${quote(shard)}`, remedy);
    }
    paths.set(name, join(dirname(index.name), shard));
  }

  const shards = new Map<string, { archive: Archive; names: Set<string> }>();
  return {
    names: [...paths.keys()],
    async find(name) {
      const path = paths.get(name) as string;
      let shard = shards.get(path);
      if (!shard) {
        const archive = await openSafetensors(await files.open(path));
        shard = { archive, names: new Set(archive.names) };
        shards.set(path, shard);
      }
      if (shard.names.has(name)) return shard.archive.find(name);
      const remedy = 'The index and the shards may be of different versions: download or save them all again.';
      throw invalidFile(originOf(index, name), `its shard, ${path}, has no such tensor`, remedy);
    },
  };
}

/** Cuts arrays, in their order, into shards of at most `shardBytes`. A larger array has one to itself. */
export function splitIntoShards(arrays: readonly Named[], shardBytes: number): Named[][] {
  const shards: Named[][] = [];
  let room = -1;
  for (const named of arrays) {
    const [, { byteLength }] = named;
    if (byteLength > room) {
      shards.push([]);
      room = shardBytes;
    }
    shards.at(-1)?.push(named);
    room -= byteLength;
  }
  return shards;
}

/** The file name of a shard, as Hugging Face's libraries choose it. */
export function shardName(indexName: string, position: number, count: number): string {
  const padded = (number: number): string => String(number).padStart(5, '0');
  return `${indexName.slice(0, -indexSuffix.length)}-${padded(position + 1)}-of-${padded(count)}.safetensors`;
}

/** The index of the shards with these file names. */
export function encodeIndex(shards: ReadonlyMap<string, readonly Named[]>): Uint8Array {
  const places = [...shards].flatMap(([file, arrays]) => arrays.map(([name]) => [name, file]));
  const byteLength = [...shards.values()].flat().reduce((sum, [, x]) => sum + x.byteLength, 0);
  const index = { metadata: { total_size: byteLength }, weight_map: Object.fromEntries(places) };
  return Buffer.from(`${JSON.stringify(index, null, 2)}\n`);
}
