// Kernels that JavaScript would silently turn into other programs, and correct ones that look much like them. The tests
// load this as it stands, and also as a minifier and a compiler to CommonJS leave it.

import * as api from '@cu/kernel';
import { constant, exit, globalIndex, when as inCase, loopWhile, range, select, shared } from '@cu/kernel';

export { styles } from './styles.js';

const { threadIdx, variable, warp, when } = api;

/** Each body takes some of these. */
export const params = ['float32*', 'float32', 'uint32', 'bool'];

const options = { hasBias: true, isChecked: false, load: (p) => p.at(3) };
const pick = (condition, a, b) => (condition ? a : b);
const isFirst = (i) => i === 0;
const doubled = (x) => x.mul(2);
const withBias = (x, bias) => (bias ? x.add(bias) : x);
const withOptions = (x, { bias, scale = 1 }) => (bias !== undefined && bias ? x.add(bias) : x).mul(scale);
const offsetBy = (p, offset) => (offset === 0 ? p : p.offset(offset));
const isZero = (x) => x === 0;
const scaledBy = (x, factor) => (isZero(factor) ? constant('float32', 0) : x.mul(factor));
const addWithCarry = (a, b) => ({ sum: a.add(b), carry: a.add(b).lt(a) });
const countOf = (bias) => (bias ? 2 : 1);
const power = (x, n) => (n === 1 ? x : x.mul(power(x, n - 1)));
function ownIndex() {
  return globalIndex().mul(2);
}
function storeFirst(p, x) {
  if (threadIdx.x === 0) p.set(0, x);
}
function reciprocal(x) {
  const size = x.abs();
  return x === 0 ? size : constant('float32', 1).div(x);
}
function stored(p, x) {
  const result = x.add(1);
  p.set(0, result);
  return result;
}
function required(x) {
  if (!x) throw new Error('missing');
}
function repeat(count, body) {
  for (let k = 0; k < count; k++) body(k);
}
class Layer {
  #scale = 2;
  offset = 0;
  wrong(p, x, _n, flag) {
    if (flag) p.set(0, x.mul(this.#scale));
  }
  take() {
    return this.offset++;
  }
}
const layer = new Layer();
let outside = 0;

/** For each part of a message, the bodies that get it. */
export const wrong = {
  'test a traced value': [
    (p, x, _n, flag) => {
      if (flag) p.set(0, x);
    },
    (p) => {
      const loaded = p.at(0);
      if (loaded) p.set(1, loaded);
    },
    (p, _x, n) => {
      if (n) when(globalIndex().lt(n), () => p.set(0, 1));
      p.set(n, 2);
    },
    (p, _x, n) => when(globalIndex().lt(n), () => n && p.set(n, 1)),
    (p, x, _n, flag) => {
      if (flag) p.set(0, select(flag, x, 0));
    },
    (p, _x, n) => {
      class Tile {
        store() {
          if (n.lt(4)) p.set(0, 1);
        }
      }
      new Tile().store();
    },
    (p, _x, n) => {
      function* indices() {
        if (n.gt(0)) yield 0;
      }
      for (const k of indices()) p.set(k, 1);
    },
    (p, x, n) => p.set(0, n ? x : 1),
    (p, _x, n, flag) => when(n.eq(0) || flag, () => p.set(0, 1)),
    (p, _x, n, flag) => when(flag && n.eq(0), () => p.set(0, 1)),
    (p, _x, _n, flag) => when(!flag, () => p.set(0, 1)),
    (p, x) => p.set(0, x.abs() || 1),
    (p, x) => when(Boolean(x), () => p.set(0, 1)),
    (p, _x, n) => {
      const isSmall = n.lt(4);
      when(isSmall, () => p.set(0, 1));
      if (options.hasBias && isSmall) p.set(1, 1);
    },
    (_p, _x, _n, flag) => {
      while (flag);
    },
    (p, _x, n) => {
      for (let k = 0; n.gt(k); k++) p.set(k, 1);
    },
    (p, x) => {
      do p.set(0, 1);
      while (x);
    },
    (p, x) => {
      let value = p.at(0);
      value ||= x;
      p.set(1, value);
    },
    (p, _x, n) => range(n, (i) => (i ? p.set(i, 1) : exit())),
    (p) => {
      const [first, second] = p.load(0, 2);
      if (first) p.set(2, second.add(first));
    },
    (p) => {
      for (const each of p.load(0, 4)) if (each) p.set(4, each);
    },
    (p) => {
      const flags = Array.from({ length: 2 }, (_, k) => p.at(k));
      for (let k = 0; k < 2; k++) if (flags[k]) p.set(k, 1);
    },
    (p) =>
      when(
        p.load(0, 4).some((each) => each.gt(0)),
        exit,
      ),
    (p, x, _n, flag) => p.set(0, pick(flag, x, 1)),
    (p, x) => p.set(0, pick(p.at(1), x, 1)),
    (p, x) => repeat(2, (k) => x.abs() && p.set(k, x)),
    (_p, _x, n) => {
      if (!n.lt(4)) throw new Error('too many');
    },
    layer.wrong.bind(layer),
    (p, x, n, flag) => layer.wrong(p, x, n, flag),
    (p, x, n, flag) => layer.wrong.call(layer, p, x, n, flag),
    (p, x) => {
      const { isOdd } = api.asm('testp.finite.f32 $isOdd, $x;', { in: { x }, out: { isOdd: 'bool' } });
      if (isOdd) p.set(0, x);
    },
    (p, x) =>
      p.set(
        0,
        api.block.reduce(x, (a, b) => (a.gt(b) ? a : b)),
      ),
    (p, x, _n, flag) => {
      if (api.block.reduce(flag, 'or')) p.set(0, x);
    },
    (p, x) => p.set(0, api.fast.exp(x) || x),
  ],
  'compare a traced value': [
    (p) => {
      const i = globalIndex();
      if (i === 0) p.set(i, 1);
    },
    (p) => inCase(api.threadIdx.x === 0, () => p.set(0, 1)),
    (p) => when(warp.lane !== 0, () => p.set(0, 1)),
    (p, _x, n) => when(globalIndex() === n, () => p.set(0, 1)),
    (p, _x, _n, flag) => when(flag === true, () => p.set(0, 1)),
    // biome-ignore lint/suspicious/noSelfCompare: it is the mistake.
    (p, x) => when(x !== x, () => p.set(0, 1)),
    (p, x) => when(Number.isNaN(x), () => p.set(0, 1)),
    (p, _x, n) => when([1, 2].includes(n), () => p.set(0, 1)),
    (p, _x, n) => {
      for (let k = 0; k < 4; k++) if (n === k) p.set(k, 1);
    },
    (p, _x, n) => {
      switch (n) {
        case 0:
          return p.set(0, 1);
        case 1:
          return p.set(1, 2);
        default:
          return exit();
      }
    },
    (p, _x, n) => when(isFirst(n), () => p.set(n, 1)),
    (p) => {
      const i = ownIndex();
      when(i === 0, () => p.set(i, 1));
    },
    (p, x) => storeFirst(p, x),
    (p, x) => p.set(0, reciprocal(x)),
  ],
  'drops the result': [
    (p) => {
      const sum = variable('float32', 0);
      sum.add(1);
      p.set(0, sum);
    },
    (p, _x, n) => {
      const sum = variable('float32', 0);
      range(n, (i) => sum.add(p.at(i)));
      p.set(0, sum);
    },
  ],
  'changes a JavaScript variable or list': [
    (p, x, _n, flag) => {
      let result = p.at(0);
      when(flag, () => {
        result = x;
      });
      p.set(1, result);
    },
    (p, _x, _n, flag) => {
      let result = 0;
      inCase(
        flag,
        () => (result = 1),
        () => (result = 2),
      );
      p.set(0, result);
    },
    (p, _x, n) => {
      let count = 0;
      range(n, () => count++);
      p.set(0, count * 2);
    },
    (p, _x, n) => {
      let at = n;
      range(n, () => {
        p.set(at, 1);
        at = at.add(2);
      });
    },
    (p, _x, n) => {
      let left = n;
      loopWhile(
        () => left.gt(0),
        () => (left = left.sub(1)),
      );
      p.set(0, 1);
    },
    (p, _x, n) => {
      let isFirstRound = true;
      range(n, (i) => {
        if (isFirstRound) p.set(i, 1);
        isFirstRound = false;
      });
    },
    (p, x, _n, flag) => {
      const chosen = [];
      when(flag, () => chosen.push(x));
      for (const each of chosen) p.set(0, each);
    },
    (p, x, _n, flag) => {
      const state = { best: p.at(0) };
      when(flag, () => (state.best = x));
      p.set(0, state.best);
    },
    (p, _x, _n, flag) => {
      when(flag, () => (outside = 1));
      p.set(0, outside);
    },
    (p, _x, _n, flag) => {
      let count = 0;
      const bump = () => void count++;
      when(flag, () => bump());
      p.set(0, count);
    },
  ],
  'made inside a branch which has ended': [
    (p, x, _n, flag) => {
      let sum = x;
      when(flag, () => (sum = sum.add(1)));
      p.set(0, sum);
    },
  ],
  'expects a load to be missing': [(p, _x, n) => p.set(0, p.at(n) ?? 0)],
  'A pointer has no length': [
    (p) => {
      for (let k = 0; k < p.length; k++) p.set(k, 0);
    },
  ],
  'A pointer has no elements': [(p) => Array.from(p)],
  'assigns a property': [
    (p, x) => {
      const sum = variable('float32', 0);
      sum.value = x;
      p.set(0, sum);
    },
  ],
};

/** These drop a result too. Once minified, they look like kernels that keep it in an unused constant. */
export const wrongUnlessMinified = [
  (p, x) => {
    api.fast.exp(x);
    p.set(0, x);
  },
  (p, x) => {
    // biome-ignore lint/suspicious/useIterableCallbackReturn: it is the mistake.
    p.load(0, 2).forEach((each) => x.add(each));
    p.set(0, x);
  },
  (p, x) => {
    doubled(x);
    p.set(0, x);
  },
  (p, x, n) => {
    p.offset(n);
    p.set(0, x);
  },
  (p, x, _n, flag) => {
    select(flag, x, 0);
    p.set(0, x);
  },
  (_p, x) => x.mul(2),
];

export const correct = [
  (p, x) => {
    const { arch, maxSharedBytes } = api.target();
    for (let stage = 0; stage < (maxSharedBytes > 100_000 ? 4 : 2); stage++)
      p.set(stage, arch === 90 || arch < 80 ? x : 0);
  },
  (p, x) => {
    const sum = variable('float32', 0);
    const bias = options.hasBias ? p.at(1) : undefined;
    if (bias) api.asm('st.global.v2.f32 [$p], $both;', { in: { p, both: [bias, bias] } });
    api.asm('add.f32 $sum, $sum, $x;', { in: { x }, inOut: { sum } });
    const { words, other } = api.asm('mov.b64 $words, 1;', { out: { words: ['uint32', 2] } });
    if (words.length === 2 && !other) p.set(words[0], sum);
  },
  (p, x, n) => {
    const pair = api.block.reduce([x, n], (a, b) =>
      a.map((value, at) => (at === 0 ? value.add(b[at]) : value.max(b[at]))),
    );
    const [before, total] = api.block.exclusiveScan(x, 'add', 0);
    api.block.scan(x, 'add');
    if (pair.length === 2) p.set(pair[1], before.add(total));
  },
  (p, x, n) => {
    const tile = shared('float32', 4);
    const valid = options.hasBias ? n.lt(4) : undefined;
    api.copyAsync(tile, p, 4, valid ? { valid } : {});
    api.waitForCopies();
    for (const [at, half] of api.pack('float16x2', x, tile.at(0)).unpack().entries())
      if (at === 1) p.set(0, half.to('float32'));
  },
  (p, x) => {
    if (options.hasBias) p.set(0, x);
    if (x === undefined || x === null || x.type === 'float64') exit();
    p.set(1, x ?? 0);
  },
  (p, x) => {
    const bias = options.hasBias ? p.at(1) : undefined;
    const scale = options.hasBias && p.at(2);
    let shift;
    if (options.hasBias) shift = p.at(3);
    for (const each of [bias, scale, shift]) if (each) x = x.add(each);
    p.set(0, bias && scale && shift ? x : (bias ?? x));
  },
  (p, x = undefined, ...[n]) => p.set(n || 0, x || 1),
  (p, x) => p.set(countOf(x), withBias(x, p.at(1))),
  (p, x) => p.set(0, withOptions(x, { bias: p.at(1) })),
  (p, x, n) => offsetBy(p, n).set(0, scaledBy(x, p.at(0))),
  (p, x) => {
    const plus = (a, b) => (b ? a.add(b) : a);
    p.set(0, plus(x, x));
  },
  (p, x) => {
    const bias = options.load(p);
    p.set(0, bias ? x.add(bias) : x);
  },
  (p, x) => p.set(0, typeof x === 'number' && x === 0 ? 1 : x),
  (p, x) => {
    if (!p || !x) throw new Error('missing');
    for (const each of [x, p.at(0)].filter(Boolean)) p.set(0, each);
    required(x);
    stored(p, x);
    p.atomicAdd(1, power(x, 3));
    warp.shuffle(x, 0);
  },
  (p) => {
    let sum = p.at(0);
    for (let k = 1; k < 4; k++) sum = sum.add(p.at(k));
    let product = 0;
    for (const each of p.load(0, 4)) product = product === 0 ? each : product.mul(each);
    p.set(0, sum.add(product));
  },
  (p) => {
    let [current, next] = [p.at(0), p.at(1)];
    for (let k = 0; current; k++) {
      p.set(k + 8, current);
      current = next;
      next = k < 3 ? p.at(k + 2) : undefined;
    }
  },
  (p) => {
    const values = p.load(0, 4);
    for (let k = 0; k < 4; k++) p.set(k, values[k + 1] ? values[k + 1] : (values.at(9) ?? 0));
    for (const a of values) for (const b of values) if (a !== b) p.set(0, a.add(b));
    while (values.length > 0 && values[0]) p.set(0, values.pop());
  },
  (p, x, n) => {
    const isInside = n.lt(4);
    const unneeded = x.mul(2);
    if (options.isChecked) when(isInside, () => p.set(1, unneeded));
    p.set(addWithCarry(n, n).sum.add(Object.keys(options).length), x);
  },
  (p, x, n, flag) => {
    let scratch;
    when(flag, () => {
      scratch = x;
      p.set(0, scratch);
    });
    range(n, (i) => {
      scratch = p.at(i);
      for (let k = 0; k < 2; k++) scratch = scratch.add(k);
      p.set(i, scratch);
    });
    scratch = x;
    p.set(1, scratch);
  },
  (p, x, n, flag) => {
    const log = [];
    let traceCount = 0;
    range(n, () =>
      when(flag, () => {
        log.push(`traced ${++traceCount}`);
        p.set(0, x);
      }),
    );
    if (log.length !== traceCount) throw new Error('miscounted');
  },
  (p, x, n, flag) => {
    let [slot, base] = [0, 0];
    const nextSlot = () => slot++;
    range(n, () => {
      base += 4;
      p.set(base + nextSlot() + layer.take(), x);
      base -= 4;
    });
    when(flag, () => p.set(base + nextSlot() + layer.offset, x));
  },
  (p, _x, n) => {
    let tile;
    range(n, (i) => {
      tile ??= shared('float32', 4);
      tile.set(0, p.at(i));
    });
  },
  (p, x) => {
    const range = (count, body) => repeat(count, body);
    let [sum, count] = [x, 0];
    range(3, (k) => {
      if (k === 0) count++;
      sum = sum.add(k);
    });
    p.set(count, sum);
  },
  (p, x, n) => {
    const seen = new Set();
    seen.add(x);
    try {
      n.sqrt();
    } catch {
      p.set(0, x);
    }
  },
  (p, x) => {
    let pending = x;
    const clear = new Map([[0, () => (pending = undefined)]]);
    clear.get(0)();
    if (pending) p.set(0, pending);
  },
  ((scale, p, x) => scale && p.set(0, x.mul(scale))).bind(undefined, 2),
  new Proxy((p, x) => p.set(0, x), {}),
];
