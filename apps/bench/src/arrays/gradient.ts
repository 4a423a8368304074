// Conjugate gradients for the matrix with 2 on its diagonal and -1 beside it, as fused kernels in a graph.

import { ok } from 'node:assert';
import * as cu from '@cu/array';
import { Graph } from '@cu/context';

type Vector = cu.NDArray<'float32'>;

const product = cu.fuse((p: Vector, left: Vector, right: Vector) => {
  const ap = p.mul(2).sub(left).sub(right);
  return { ap, pAp: p.mul(ap).sum() };
});

const descend = cu.fuse((x: Vector, r: Vector, p: Vector, ap: Vector, rr: Vector, pAp: Vector) => {
  const alpha = rr.div(pAp);
  x.add(p.mul(alpha), { out: x });
  return r.sub(ap.mul(alpha), { out: r }).square().sum();
});

const turn = cu.fuse((p: Vector, r: Vector, rr: Vector, next: Vector) => r.add(p.mul(next.div(rr)), { out: p }));

/** A graph that takes one step towards the `x` whose product is `b`. */
export function gradientStep(b: Vector): { graph: Graph; x: Vector } {
  const padded = cu.zeros(b.size + 2, 'float32');
  const [left, p, right] = [padded.slice([0, -2]), padded.slice([1, -1]), padded.slice([2])];
  const [x, r, rr] = [cu.zerosLike(b), b.copy(), b.dot(b)];
  p.assign(b);
  const graph = Graph.capture(() =>
    cu.scope(() => {
      const { ap, pAp } = product(p, left, right);
      const next = descend(x, r, p, ap, rr, pAp);
      turn(p, r, rr, next);
      rr.assign(next);
    }),
  );
  return { graph, x };
}

/** Throws unless `x` is what this many steps give on the host. */
export function checkSteps(b: Float32Array, steps: number, x: Float32Array): void {
  const dot = (u: number[], v: number[]): number => u.reduce((sum, each, i) => sum + each * (v[i] as number), 0);
  const plus = (u: number[], scale: number, v: number[]): number[] =>
    u.map((each, i) => each + scale * (v[i] as number));
  let [expected, r, p] = [Array.from(b, () => 0), [...b], [...b]];
  for (let step = 0; step < steps; step++) {
    const ap = p.map((each, i) => 2 * each - (p[i - 1] ?? 0) - (p[i + 1] ?? 0));
    const rr = dot(r, r);
    const alpha = rr / dot(p, ap);
    expected = plus(expected, alpha, p);
    r = plus(r, -alpha, ap);
    p = plus(r, dot(r, r) / rr, p);
  }
  const error = plus(expected, -1, [...x]);
  ok(dot(error, error) < 1e-8 * dot(expected, expected), 'The steps differ from those of the host.');
}
