// A thread that does nothing else, since any of the others, the main one too, can be stuck inside a driver call.

import { writeSync } from 'node:fs';
import { workerData } from 'node:worker_threads';
import { Seat } from './common/seat.ts';

const { memories, patience } = workerData as { memories: SharedArrayBuffer[]; patience: number };
const watched = memories.map((memory) => ({ seat: new Seat(memory), beats: 0, silentSeconds: 0 }));

setInterval(() => {
  for (const entry of watched) {
    const { beats, activity } = entry.seat;
    entry.silentSeconds = activity && beats === entry.beats ? entry.silentSeconds + 1 : 0;
    entry.beats = beats;
  }
  if (watched.every(({ silentSeconds }) => silentSeconds < patience)) return;

  writeSync(2, 'FAILED: a thread is stuck.\n');
  for (const { seat, silentSeconds } of watched) {
    if (seat.activity) writeSync(2, `  ${seat.activity}, for ${silentSeconds} s\n`);
  }
  // An exit would wait for the call that is stuck.
  process.kill(process.pid, 'SIGKILL');
}, 1000);
