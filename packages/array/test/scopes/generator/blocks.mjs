// Statements that hold others: scopes, streams, captures, batches and tasks. `b.style.fill(b, count)` writes their bodies.

import { launchArguments, read } from './outside.mjs';

const maxDepth = 4;

/** Opens a block at the end of the current place. */
const open = (b, text, close, more) => b.emit(text, { body: [], close, canUnwrap: true, ...more });

/** Ends `scope`: most results that nothing has used are returned, and a few others. */
function end(b, block, scope, returns = true) {
  const own = b.values.filter((value) => value.scope === scope);
  const returned = own.filter(({ isUsed }) => returns && b.random.chance(isUsed ? 0.1 : 0.85));
  block.returns = returned.map(({ text }) => text);
  for (const value of returned) Object.assign(value, { scope: b.place.scope, isUsed: false });
  b.forget((value) => value.scope === scope);
}

/** A scope that is sync or async, and that returns, only reads its results, or throws. */
export function scope(b, count = b.random.between(1, 4), asyncShare = 0.35) {
  const { random } = b;
  if (b.place.depth >= maxDepth) return;
  const canAwait = b.place.canAwait && random.chance(asyncShare);
  const ending = random.weighted([
    [8, 'returns'],
    [b.place.capture ? 0 : 1, 'reads'],
    [1, 'throws'],
  ]);
  const call = `cu.scope(${canAwait ? 'async ' : ''}() => {`;
  const prefix = canAwait ? 'await ' : '';
  const block =
    ending === 'throws'
      ? open(b, `${prefix}throwing(() => ${call}`, '  throw planned;\n}));')
      : open(b, `${prefix}${call}`, '});');
  const own = {};
  b.inside(block, { scope: own, canAwait }, () => {
    b.style.fill(b, count);
    const results = b.readable().filter((value) => value.scope === own && !value.isUsed);
    if (ending === 'reads' || (ending === 'throws' && random.chance(0.3))) for (const value of results) read(b, value);
  });
  end(b, block, own, ending === 'returns');
}

/** `stream.run`, which in a capture forks it. */
export function onStream(b) {
  const { random, place } = b;
  if (!b.style.launchStream || place.depth >= maxDepth) return;
  const stream = random.oneOf(['s1', 's2']);
  const canAwait = place.canAwait && random.chance(0.3);
  const fork = place.capture ? `${stream}.waitFor(event.record()); ` : '';
  const block = open(b, canAwait ? `await ${stream}.run(async () => {` : `${fork}${stream}.run(() => {`, '});');
  b.inside(block, { canAwait, isFork: Boolean(fork) }, () => b.style.fill(b, random.between(1, 3)));
}

export function capture(b) {
  const { random, place } = b;
  if (place.capture || place.batch || place.depth >= maxDepth) return undefined;
  const graph = { text: b.variable('g') };
  const block = open(b, `${graph.text} = Graph.capture(() => {`, '});', { defines: [graph.text] });
  const count = random.between(1, 3);
  const fill = () => (random.chance(0.6) ? scope : b.style.fill)(b, count);
  b.inside(block, { capture: graph, canAwait: false }, fill);
  // A view that the capture made of older memory may be a copy, so it waits too.
  const made = new Set(definedIn(block));
  for (const value of b.values) if (made.has(value.text)) value.awaited = graph;
  b.graphs.push(graph);
  if (random.chance(0.3)) launchGraph(b, graph);
  return graph;
}

const definedIn = ({ defines = [], body = [] }) => [...defines, ...body.flatMap(definedIn)];

/** The first launch gives the graph's results new names, so that the shrinker cannot leave a read of one without it. */
export function launchGraph(b, graph = b.random.oneOf(b.graphs)) {
  if (!graph || b.place.capture || b.place.batch) return;
  const options = graph.hasLaunch ? { stream: b.style.launchStream } : {};
  const ticket = b.variable('g');
  b.emit(`${ticket} = launched(${b.args([graph], options)});`, { defines: [ticket] });
  for (const value of b.values.filter(({ awaited }) => awaited === graph)) {
    const text = b.variable('v');
    b.emit(`${text} = ${ticket} && ${value.text};`, { defines: [text] });
    Object.assign(value, { text, awaited: undefined, isUsed: false });
  }
}

/** A launch that a batch holds while array operations go on. */
export function batch(b) {
  const { place } = b;
  const call = !b.style.launchStream && !place.capture && !place.batch && launchArguments(b);
  if (!call) return;
  const block = open(b, 'withBatch((batch) => {', '});');
  b.inside(block, { batch: true, canAwait: false }, () => {
    b.emit(`batch.add(${call.kernel}, { threads: ${call.count} }, ${call.args});`);
    b.style.fill(b, b.random.between(0, 2));
  });
}

/** Tasks that take turns. The turns are written in the order that they run, so each may use all arrays made before it. */
export function interleave(b) {
  const { random, place } = b;
  if (!place.canAwait || place.isTask || place.depth >= maxDepth - 1) return;
  const group = open(b, 'await interleave(', ');', { canUnwrap: false });
  const tasks = Array.from({ length: random.between(2, 3) }, (_, i) => {
    const own = i === 0 || random.chance(0.7) ? {} : undefined;
    const [text, close] = own ? ['(turn) => cu.scope(async () => {', '}),'] : ['async (turn) => {', '},'];
    group.body.push({ text, close, body: [] });
    return { block: group.body.at(-1), own };
  });
  const turns = [tasks[0], ...random.shuffled([...tasks, ...tasks.filter(() => random.chance(0.5))])];
  for (const [number, task] of turns.entries()) {
    const { block, own } = task;
    const turn = { text: number === 0 ? '// The first task starts at once.' : `await turn(${number});`, body: [] };
    block.body.push(turn);
    b.inside(turn, { scope: own ?? place.scope, isTask: true }, () => b.style.fill(b, random.between(1, 2)));
    if (own && turns.lastIndexOf(task) === number) end(b, block, own);
  }
}
