// Only compiled, by the type check of the whole project.

import { type FloatType, loadAll, type NDArray, saveAll } from '@cu/array';
import { type CsrMatrix, cg, fromDense, load } from '@cu/sparse';

export async function generic<F extends FloatType>(dense: NDArray<F>, b: NDArray<F>): Promise<NDArray<F>> {
  const a: CsrMatrix<F> = (await fromDense(dense)).transpose();
  const { x } = await cg(a, a.dot(b), { preconditioner: (r) => r.div(a.diagonal()) });
  return a.dot(x, { out: b });
}

export async function fromFiles(): Promise<NDArray<'float64'>> {
  const a = await load('a.npz', { dtype: 'int32' });
  const arrays = await loadAll('b.npz', { names: ['x'], dtype: 'float32' });
  // @ts-expect-error: it was not asked for.
  arrays.y;
  await saveAll('c.npz', arrays);
  // @ts-expect-error: a number is no array.
  await saveAll('c.npz', { steps: 3 });
  return a.dot(arrays.x);
}
