// Draws a program from a seed.

import { batch, capture, interleave, launchGraph, onStream, scope } from './blocks.mjs';
import { Builder } from './builder.mjs';
import { create, longChain, map } from './elementwise.mjs';
import * as hazards from './hazards.mjs';
import { cumsum, join, put, sort, take, takeAlongAxis } from './indexing.mjs';
import * as outside from './outside.mjs';
import { Random } from './random.mjs';
import { dot, extent, normalize, reduce, reduceInto, rounded, siblings } from './reductions.mjs';
import { shapeOver, tinyShape } from './shapes.mjs';
import { view } from './views.mjs';
import { stencil, write } from './writes.mjs';

/** A view that is then computed with, since a view by itself runs nothing. */
function mapOfView(b) {
  const x = view(b);
  if (x) map(b, x);
}

/**
 * The kinds of statement, with their weights. A program has the first group and only some of the others, so that the
 * few that it has meet each other often.
 */
const groups = [
  { share: 1, moves: { 14: [map], 5: [view, mapOfView], 2: [create, scope], 1: [stencil, outside.read] } },
  { share: 0.55, moves: { 6: [reduce, normalize], 3: [siblings, rounded], 1: [reduceInto, extent, dot] } },
  { share: 0.35, moves: { 6: [join], 4: [take], 3: [takeAlongAxis] } },
  { share: 0.55, moves: { 14: [write], 1: [reduceInto, put] } },
  { share: 0.15, moves: { 3: [sort, cumsum, put, hazards.opaqueHazard] } },
  { share: 0.25, moves: { 9: [hazards.hostHazard], 2: [outside.hostWrite, outside.launch, outside.wait, batch] } },
  { share: 0.15, moves: { 12: [hazards.pointerHazard], 2: [outside.usePointer] } },
  { share: 0.15, moves: { 10: [hazards.bufferHazard], 2: [outside.wrap, outside.useBuffer] } },
  {
    share: 0.3,
    moves: { 5: [hazards.lifetimeHazard], 3: [outside.dispose, outside.keep, scope], 1: [outside.mistake] },
  },
  { share: 0.18, moves: { 7: [hazards.graphHazard], 3: [capture, launchGraph] } },
  { share: 0.15, moves: { 9: [interleave, hazards.taskHazard], 6: [write] } },
  { share: 0.015, moves: { 10: [longChain] } },
];
const streamMoves = { 4: [onStream, hazards.streamHazard], 2: [outside.wait] };

const pairsOf = (moves) => Object.entries(moves).flatMap(([weight, all]) => all.map((move) => [Number(weight), move]));

const dtypeWeights = pairsOf({
  16: ['float32'],
  8: ['int32'],
  4: ['float64'],
  3: ['float16', 'bfloat16'],
  2: ['bool', 'uint8', 'int8', 'int64', 'complex64'],
  1: ['int16', 'uint16', 'uint32', 'uint64', 'complex128'],
});

/** `size` is what the usual shape exceeds, and `moves` how many a program has at most. */
const scales = [
  [85, { name: 'tiny', maxSize: 300, moves: 7 }],
  [6, { name: 'small', size: 300, maxSize: 3000, moves: 6 }],
  [7, { name: 'medium', size: 4096, maxSize: 25_000, moves: 5 }],
  [2, { name: 'large', size: 65_536, maxSize: 200_000, moves: 3 }],
];

export const scaleNames = scales.map(([, { name }]) => name);

/** The statements of a seed's program, whose arrays are of the named scale if one is given. It needs a current context. */
export function generate(seed, scaleName) {
  const random = new Random(seed);
  const drawn = random.weighted(scales);
  const scale = scales.find(([, { name }]) => name === scaleName)?.[1] ?? drawn;
  const launchStream = random.chance(0.2) ? random.oneOf(['s1', 's2']) : undefined;
  const chosen = groups.filter(({ share }) => random.chance(share)).map(({ moves }) => moves);
  const moves = [...chosen, ...(launchStream ? [streamMoves] : [])].flatMap(pairsOf);

  // Blocks draw moves of their own, so one allowance bounds the whole program.
  let movesLeft = scale.moves + 6;
  const b = new Builder(random, {
    shape: scale.size ? shapeOver(random, scale.size) : tinyShape(random),
    dtypes: Array.from({ length: random.between(1, 3) }, () => random.weighted(dtypeWeights)),
    maxSize: scale.maxSize,
    launchStream,
    fill(_, count) {
      for (let i = 0; i < count && movesLeft-- > 0; i++) random.weighted(moves)(b);
    },
  });

  if (random.chance(0.2)) b.style.fill(b, random.between(1, 2));
  // Tasks need a place that can await.
  scope(b, random.between(2, scale.moves), moves.some(([, move]) => move === interleave) ? 0.9 : undefined);
  if (random.chance(0.25)) b.style.fill(b, 1);
  if (random.chance(0.15)) scope(b);
  for (const graph of b.graphs) if (random.chance(0.8)) launchGraph(b, graph);
  for (const { text, tolerance } of b.readable()) {
    b.emit(`read({ ${text} }${tolerance ? `, { tolerance: ${tolerance} }` : ''});`);
  }
  for (const { text } of b.buffers) b.emit(`readBuffer({ ${text} });`);
  return [...b.prelude, ...b.place.statements];
}
