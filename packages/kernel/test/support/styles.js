// Correct kernels in the styles that programmers have. The tests load them as they load those of programs.js.

import { barrier, constant, globalIndex, range, select, shared, threadIdx, variable, warp, when } from '@cu/kernel';

const config = { tile: { rows: 2, columns: 2 }, dtype: 'float32', isMasked: true, epilogue: (x) => x.max(0) };
const activations = { relu: (x) => x.max(0), none: (x) => x };
const loadBias = config.isMasked ? (p) => p.at(7) : () => undefined;
const times = (count, make) => Array.from({ length: count }, (_, k) => make(k));
const tree = (all) =>
  all.length === 1 ? all[0] : tree(all.slice(0, all.length / 2)).add(tree(all.slice(all.length / 2)));
const bounds = (i, n) => ({ isInside: i.lt(n), isLast: i.eq(n.sub(1)) });
const scaler = (factor) => (x) => (factor === 1 ? x : x.mul(factor));
const context = { mask: undefined, isInBranch: false };
const statistics = { branches: 0, names: [] };

function* loads(p, count) {
  for (let k = 0; k < count; k++) yield p.at(k);
}
function memoized(fn) {
  const cache = new Map();
  return (key) => cache.get(key) ?? cache.set(key, fn(key)).get(key);
}
class Cursor {
  constructor(i, n) {
    this.i = i;
    this.isInside = i.lt(n);
  }
  get next() {
    return this.i.add(1);
  }
}
const register = {
  held: undefined,
  get value() {
    return this.held.get();
  },
  set value(x) {
    this.held.set(x);
  },
};
const matmul =
  ({ tile: { rows, columns = rows }, dtype, epilogue }) =>
  (p, _x, n) => {
    const tile = shared(dtype, rows * columns);
    const sums = times(rows, () => times(columns, () => variable(dtype, 0)));
    range(0, n, rows, (k) => {
      when(threadIdx.x.lt(rows * columns), () => tile.set(threadIdx.x, p.at(k.add(threadIdx.x))));
      barrier();
      for (const [r, row] of sums.entries()) {
        for (const [c, sum] of row.entries()) sum.set(tile.at(r).mulAdd(tile.at(c), sum));
      }
      barrier();
    });
    for (const [k, sum] of sums.flat().entries()) p.set(k, epilogue?.(sum) ?? sum);
  };

/** The counters that Istanbul adds. */
const counts = { s: { 0: 0, 1: 0, 2: 0 }, f: { 0: 0 }, b: { 0: [0, 0] } };
const coverage = () => counts;
const instrumented = `return (p, x, n, flag) => {
  cov().f[0]++;
  let bias = (cov().s[0]++, (cov().b[0][0]++, n.type === 'uint32') && (cov().b[0][1]++, p.at(0)));
  range(n, (i) => { cov().s[1]++; return when(flag, () => { cov().s[2]++; p.set(i, bias ? (cov().b[0][0]++, bias) : x); }); });
}`;

/** Each takes some of the `params` of programs.js. */
export const styles = {
  'a tiled matmul': matmul(config),
  'a tiled matmul with defaults': matmul({ tile: { rows: 1 }, dtype: 'float32' }),
  'a parameter that may be left out': (p, bias) => p.set(0, bias ? p.at(0).add(bias) : p.at(0)),
  'an early return for a missing parameter'(p, bias) {
    if (!bias) return;
    p.set(0, bias);
  },
  'a fallback for a missing parameter': (p, scale) => p.set(0, p.at(0).mul(scale || 1)),
  'a pointer that may be left out': (p, x) => (p ? p.set(0, x) : barrier()),
  'parameters that are filtered': (p, x, n) => p.set(0, tree([x, n].filter((v) => v).map((v) => v.to('float32')))),
  'accumulators that start empty'(p) {
    const sums = new Array(2);
    for (let k = 0; k < 4; k++) sums[k % 2] = sums[k % 2] ? sums[k % 2].add(p.at(k)) : p.at(k);
    p.store(0, sums);
  },
  'a list with holes'(p) {
    const slots = [];
    for (let k = 0; k < 4; k += 2) slots[k] = p.at(k);
    for (const slot of slots) if (slot) p.set(0, slot);
  },
  'reduce from null': (p) =>
    p.set(
      0,
      p.load(0, 4).reduce((sum, v) => (sum ? sum.add(v) : v), null),
    ),
  flatMap: (p) =>
    p.store(
      0,
      p.load(0, 2).flatMap((v, k) => (k ? [v, v.neg()] : [v, v])),
    ),
  recursion: (p) => p.set(0, tree(p.load(0, 4))),
  'recursion that drops an argument'(p, x) {
    const fill = (k, first) => {
      p.set(k, first ? x : 0);
      if (k < 2) fill(k + 1);
    };
    fill(0, p.at(0));
  },
  'a predicate for numbers'(p) {
    const isNumber = (v) => typeof v === 'number';
    const v = p.at(0);
    p.set(0, isNumber(v) && v === 0 ? 1 : v);
  },
  'a guard before a type'(p) {
    const v = p.at(0);
    if (v && v.type === 'float32') p.set(0, v);
  },
  'the rest of an object'(p) {
    const { scale, ...others } = { scale: p.at(0), bias: p.at(1) };
    p.set(0, others.scale ? others.bias : scale);
  },
  'a hook whose result is ignored'(p, x) {
    config.epilogue(x);
    p.set(0, x);
  },
  'a generator'(p) {
    let last;
    for (const v of loads(p, 3)) last = last ? last.max(v) : v;
    p.set(0, last);
  },
  'a generator that assigns a variable'(p) {
    let next = p.at(0);
    function* drain() {
      yield next;
      next = undefined;
    }
    for (const v of drain()) p.set(1, v);
    if (next) p.set(2, next);
  },
  'a callback in a Map that assigns a variable later'(p) {
    let pending;
    const hooks = new Map([['flush', () => (pending = undefined)]]);
    pending = p.at(0);
    hooks.get('flush')();
    if (pending) p.set(1, pending);
  },
  'a constructor that assigns a variable'(p) {
    let spare = p.at(0);
    function Taker() {
      this.value = spare;
      spare = null;
    }
    p.set(1, new Taker().value);
    if (spare) p.set(2, spare);
  },
  'an instance with a condition that is not needed': (p, x, n) => p.set(new Cursor(globalIndex(), n).next, x),
  'a class that is declared in the kernel'(p, x, n) {
    let spare = p.at(0);
    class Tile {
      static size = 4;
      isFull = n.ge(Tile.size);
      take() {
        spare = undefined;
      }
    }
    new Tile().take();
    p.set(0, spare ? spare : x);
  },
  'a Map of conditions'(p, x, n) {
    const masks = new Map(Object.entries(bounds(globalIndex(), n)));
    when(masks.get('isInside'), () => p.set(0, x));
  },
  'a proxy of conditions'(p, x, n) {
    const masks = new Proxy(bounds(globalIndex(), n), {});
    when(masks.isLast, () => p.set(0, x));
  },
  'a setter of an outer object'(p, x, _n, flag) {
    register.held = variable('float32', 0);
    when(flag, () => (register.value = x));
    p.set(0, register.value);
  },
  'a setter of a literal'(p, x, _n, flag) {
    const held = variable('float32', 0);
    const best = {
      get value() {
        return held;
      },
      set value(v) {
        held.set(v);
      },
    };
    when(flag, () => (best.value = x));
    p.set(0, best.value);
  },
  'closures from a factory': (p, x) =>
    p.set(
      0,
      [1, 2, x].map(scaler).reduce((v, fn) => fn(v), x),
    ),
  'a loader that was chosen at the top of the module'(p, x) {
    const bias = loadBias(p);
    p.set(0, bias ? x.add(bias) : x);
  },
  'destructuring with defaults'(p, x) {
    const { bias = null, scale = constant('float32', 1), ...rest } = { ...config, bias: p.at(0) };
    p.set(0, (bias && rest.isMasked ? x.add(bias) : x).mul(scale));
  },
  'a switch on a dtype'(p, x) {
    switch (x.type) {
      case 'float16':
      case 'bfloat16':
        x = x.to('float32');
        break;
      default:
        x = activations[x.type === 'float32' ? 'relu' : 'none'](x);
    }
    p.set(0, x);
  },
  'a mask that is saved and restored'(p, x, n, flag) {
    const store = (k) => p.set(k, context.mask ? select(context.mask, x, 0) : x);
    range(n, (i) => {
      const saved = context.mask;
      context.mask = flag;
      try {
        store(i);
      } finally {
        context.mask = saved;
      }
    });
    store(0);
  },
  'a flag that is set and cleared'(p, x, _n, flag) {
    const store = () => (context.isInBranch ? p.atomicAdd(0, x) : p.set(0, x));
    when(flag, () => {
      context.isInBranch = true;
      store();
      context.isInBranch = false;
    });
    store();
  },
  'a queue of stores that is emptied'(p, x, _n, flag) {
    const queued = [];
    const flush = () => {
      for (const v of queued) p.set(0, v);
      queued.length = 0;
    };
    when(flag, () => {
      queued.push(x);
      flush();
    });
    flush();
  },
  'a queue of stores that is spliced'(p, x, _n, flag) {
    const queued = [];
    when(flag, () => {
      queued.push(x);
      for (const v of queued.splice(0)) p.set(0, v);
    });
    for (const v of queued) p.set(1, v);
  },
  'optional chaining': (p, x) => p.set(config.pad?.left ?? 0, config.prologue?.(x) || x?.abs()),
  'labelled breaks'(p) {
    let found;
    search: for (let r = 0; r < 3; r++) {
      for (let c = 0; c < 3; c++) {
        if (found) break search;
        if (r === c) continue search;
        found = p.at(r * 3 + c);
      }
    }
    p.set(0, found);
  },
  'a memo in a Map'(p, _x, n) {
    const isBelow = memoized((k) => n.lt(k));
    isBelow(8);
    when(isBelow(4), () => p.set(0, 1));
  },
  'a memo in an object'(p, x) {
    const powers = { 1: x };
    const power = (k) => (powers[k] ||= power(k - 1).mul(x));
    power(4);
    p.set(0, power(3));
  },
  'a result that is not needed'(p, x, n) {
    const _unneeded = JSON.stringify([n.lt(4).type]);
    void x.sqrt();
    p.at(0);
  },
  'warp shuffles'(p, x) {
    for (const distance of [16, 8, 4, 2, 1]) x = x.add(warp.shuffleDown(x, distance));
    when(warp.lane.eq(0), () => p.atomicAdd(0, x));
  },
  'a tree in shared memory'(p, x) {
    const [all, t] = [shared('float32', 64), threadIdx.x];
    all.set(t, x);
    for (let half = 32; half; half >>= 1) {
      barrier();
      when(t.lt(half), () => all.set(t, all.at(t).add(all.at(t.add(half)))));
    }
    p.set(0, all.at(0));
  },
  statistics(p, x, n, flag) {
    range(n, (i) =>
      when(flag, () => {
        statistics.names.push(`branch${statistics.branches++}`);
        p.set(i, x);
      }),
    );
    if (statistics.branches < 1) throw new Error('not traced');
  },
  'a counter for names'(p, x, _n, flag) {
    let id = 0;
    const named = {};
    when(flag, () => void id++);
    // biome-ignore lint/style/useTemplate: both ways to make a name are tried.
    const [first, second] = [`t${id++}`, 't' + id++];
    named[first] = x;
    named[second] = x;
    p.set(0, named[first].add(named[second]));
  },
  'a counter for the keys of a Map'(p, x, n) {
    let id = 0;
    const values = new Map();
    range(n, (i) => {
      values.set(++id, x.add(p.at(i)));
      p.set(i, values.get(id));
    });
  },
  'a first branch with nothing to do': (p, x, _n, flag) =>
    when(
      flag,
      () => {
        return;
      },
      () => p.set(0, x),
    ),
  'a function from text': new Function('p', 'x', times(4, (k) => `p.set(${k}, ${k} ? x.mul(${k}) : x);`).join('')),
  'counters of coverage': new Function('cov', 'range', 'when', instrumented)(coverage, range, when),
};
