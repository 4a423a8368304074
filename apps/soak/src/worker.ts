// A Worker's life: random moves, and then one of several ways out, unless it is terminated first.

import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { type MessagePort, parentPort, threadId, workerData } from 'node:worker_threads';
import { Device } from '@cu/context';
import { fail } from './common/fail.ts';
import { departures, type Parcel, partingWords, type ToWorker } from './common/protocol.ts';
import { adopt } from './moves/ownership.ts';
import { moves, randomMove } from './moves/table.ts';
import { Player } from './player/player.ts';

const port = parentPort as MessagePort;
const player = new Player(workerData);
const { orders, dice, stock, seat, tally } = player;

const parcels: Parcel[] = [];
let movesLeft = orders.moveCount;
let isDismissed = false;

port.on('message', (message: ToWorker) => {
  if (message === 'hurry') movesLeft = 0;
  else if (message === 'farewell') isDismissed = true;
  else parcels.push(message);
});

process.on('warning', (warning: Error & { code?: string }) => {
  if (!(orders.hazards.failures && warning.code === 'CU_RECLAIM_FAILED')) fail(`Worker ${threadId}`, warning);
});

async function adoptParcels(): Promise<void> {
  for (const parcel of parcels.splice(0)) await player.attempt('adopt', () => adopt(player, parcel));
}

async function restock(): Promise<void> {
  for (const item of stock.items) if (item.thing.disposed) await player.attempt('dispose', () => stock.discard(item));
  if (stock.all('context').length === 0)
    await player.attempt('hold primary context', moves['hold primary context'].play);
  if (stock.all('module').length === 0) await player.attempt('make module', moves['make module'].play);
}

seat.announce(`Worker ${threadId}: first use of CUDA`);
Device.all();

while (movesLeft-- > 0) {
  await adoptParcels();
  await restock();
  const [name, { play }] = randomMove(dice);
  await player.attempt(name, play);
  if (dice.oneIn(4)) await setImmediate();
}

seat.announce(`Worker ${threadId}: leaving`);
player.tell('leaving');
while (!isDismissed) await once(port, 'message');
await adoptParcels();
port.unref();

const departure = dice.pick(departures);
tally.add(departure);
if (departure === 'tidied up') {
  for (const item of stock.items) await player.attempt('dispose', () => stock.discard(item));
} else {
  // It goes with work in flight.
  for (const name of ['check buffer', 'check array'] as const) await player.attempt(name, moves[name].play);
}
seat.announce(`Worker ${threadId}: ending, having ${departure}`);
if (departure === 'called exit') process.exit();
if (departure === 'threw') throw new Error(partingWords);
