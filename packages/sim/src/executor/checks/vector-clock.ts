// A sparse vector clock, with no entries for time 0. It is an immutable Patricia tree, so
// clocks share what they have in common and a join skips it: ten thousand blocks can pass one clock along in linear time.

interface Leaf {
  readonly bit: 0;
  readonly key: number;
  readonly time: number;
}

interface Fork {
  /** The lowest bit in which its keys differ. `key` has the bits below it. */
  readonly bit: number;
  readonly key: number;
  readonly clear: Tree;
  readonly set: Tree;
}

type Tree = Leaf | Fork;

/** For each key, the time before which its accesses are known to have happened. */
export type VectorClock = Tree | undefined;

const isLeaf = (tree: Tree): tree is Leaf => tree.bit === 0;

/** The time for a key, or 0. */
export function timeOf(clock: VectorClock, key: number): number {
  let tree = clock;
  while (tree && !isLeaf(tree)) tree = key & tree.bit ? tree.set : tree.clear;
  return tree?.key === key ? tree.time : 0;
}

/** The clock with one more entry. */
export function including(clock: VectorClock, key: number, time: number): VectorClock {
  return time > timeOf(clock, key) ? join(clock, { bit: 0, key, time }) : clock;
}

/** The later time for each key. If the second adds nothing to the first, or the first to the second, it is that one. */
export function join(a: VectorClock, b: VectorClock): VectorClock {
  return a && b ? joinTrees(a, b) : (a ?? b);
}

function joinTrees(a: Tree, b: Tree): Tree {
  if (a === b) return a;
  if (a.bit === b.bit && a.key === b.key) {
    if (isLeaf(a) || isLeaf(b)) return (a as Leaf).time > (b as Leaf).time ? a : b;
    const clear = joinTrees(a.clear, b.clear);
    const set = joinTrees(a.set, b.set);
    return clear === b.clear && set === b.set ? b : withSides(a, clear, set);
  }
  if (spans(a, b)) return joinBelow(a, b);
  if (spans(b, a)) return joinBelow(b, a);
  const difference = a.key ^ b.key;
  const bit = difference & -difference;
  return { bit, key: a.key & (bit - 1), clear: a.key & bit ? b : a, set: a.key & bit ? a : b };
}

/** Whether all of `inner` belongs on one side of `outer`. */
function spans(outer: Tree, inner: Tree): outer is Fork {
  const forksFirst = !isLeaf(outer) && (isLeaf(inner) || outer.bit >>> 0 < inner.bit >>> 0);
  return forksFirst && (inner.key & (outer.bit - 1)) === outer.key;
}

function joinBelow(outer: Fork, inner: Tree): Tree {
  return inner.key & outer.bit
    ? withSides(outer, outer.clear, joinTrees(inner, outer.set))
    : withSides(outer, joinTrees(inner, outer.clear), outer.set);
}

function withSides(fork: Fork, clear: Tree, set: Tree): Fork {
  return clear === fork.clear && set === fork.set ? fork : { bit: fork.bit, key: fork.key, clear, set };
}
