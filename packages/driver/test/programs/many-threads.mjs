// Uses up a share of the process's mappings, and then starts Workers until one that loads koffi has the id 61.
//   node many-threads.mjs SHARE

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { isMainThread, Worker } from 'node:worker_threads';
import { koffi } from '@cu/driver/internal';

function makeMappings(count) {
  const libc = koffi().load(null);
  const mmap = libc.func('uintptr_t mmap(uintptr_t, size_t, int, int, int, long)');
  const [PROT_NONE, PROT_READ, MAP_PRIVATE_ANONYMOUS] = [0, 1, 0x22];
  // Neighbours that differ are not merged.
  for (let i = 0; i < count; i++) mmap(0, 1, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE_ANONYMOUS, -1, 0);
}

if (isMainThread) {
  makeMappings(Number(process.argv[2]) * Number(readFileSync('/proc/sys/vm/max_map_count', 'utf8')));
  for (let id = 1; id < 61; id++) await new Worker('', { eval: true }).terminate();
  await once(new Worker(new URL(import.meta.url)), 'exit');
} else {
  koffi();
}
