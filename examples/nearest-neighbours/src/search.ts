import * as cu from '@cu/array';
import { matmul } from '@cu/linalg';

/** A row for each embedding. */
export type Embeddings = cu.NDArray<'float32'>;

/** A row for each query, with the nearest first. */
export interface Neighbours {
  /** Cosine similarities. */
  readonly scores: cu.NDArray<'float32'>;
  /** Their rows in the corpus. */
  readonly rows: cu.NDArray<'int64'>;
}

/** The `k` rows of `corpus` nearest to each query. Only `batch` rows are scored at once, which bounds the memory. */
export function search(corpus: Embeddings, queries: Embeddings, k: number, batch: number): Neighbours {
  if (!(batch >= 1)) throw new RangeError(`A batch needs at least one row, not ${batch}.`);
  const [count = 0] = corpus.shape;
  return cu.scope(() => {
    const directions = normalized(queries);
    const scores: Neighbours['scores'][] = [];
    const rows: Neighbours['rows'][] = [];
    for (let start = 0; start < count; start += batch) {
      const end = Math.min(start + batch, count);
      // Each batch's scope frees its scores, but for the best few that it returns.
      const best = cu.scope(() => {
        const all = matmul(directions, normalized(corpus.slice([start, end])).T);
        const { values, indices } = all.topk(Math.min(k, end - start));
        return { scores: values, rows: indices.add(BigInt(start)) };
      });
      scores.push(best.scores);
      rows.push(best.rows);
    }
    const { values, indices } = cu.concatenate(scores, { axis: 1 }).topk(k);
    return { scores: values, rows: cu.concatenate(rows, { axis: 1 }).takeAlongAxis(indices) };
  });
}

/** Rows of length 1. A row of zeros stays so, since a NaN would outrank every score. */
function normalized(x: Embeddings): Embeddings {
  return x.div(x.norm({ axis: 1, keepDims: true }).maximum(1e-30));
}
