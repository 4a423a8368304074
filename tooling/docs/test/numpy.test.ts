// Holds docs/numpy.md to the Python array API standard, and to the packages.

import { describe, expect, test } from 'vitest';
import * as cu from '../../../packages/array/dist/index.js';
import * as linalg from '../../../packages/linalg/dist/index.js';
import { read } from './pages.ts';

const words = (text: string, prefix = ''): string[] => text.split(/\s+/).map((word) => prefix + word);

/** The functions of its version 2025.12. */
const standard = [
  ...words(`arange asarray empty empty_like eye from_dlpack full full_like linspace meshgrid ones ones_like tril triu zeros
    zeros_like astype can_cast finfo iinfo isdtype result_type abs acos acosh add asin asinh atan atan2 atanh bitwise_and
    bitwise_left_shift bitwise_invert bitwise_or bitwise_right_shift bitwise_xor ceil clip conj copysign cos cosh divide equal
    exp expm1 floor floor_divide greater greater_equal hypot imag isfinite isinf isnan less less_equal log log1p log2 log10
    logaddexp logical_and logical_not logical_or logical_xor maximum minimum multiply negative nextafter not_equal positive pow
    real reciprocal remainder round sign signbit sin sinh square sqrt subtract tan tanh trunc take take_along_axis
    __array_namespace_info__ matmul matrix_transpose tensordot vecdot broadcast_arrays broadcast_shapes broadcast_to concat
    expand_dims flip moveaxis permute_dims repeat reshape roll squeeze stack tile unstack argmax argmin count_nonzero nonzero
    searchsorted where isin unique_all unique_counts unique_inverse unique_values argsort sort cumulative_prod cumulative_sum
    max mean min prod std sum var all any diff`),
  ...words(
    `cholesky cross det diagonal eig eigh eigvals eigvalsh inv matmul matrix_norm matrix_power matrix_rank matrix_transpose
    outer pinv qr slogdet solve svd svdvals tensordot trace vecdot vector_norm`,
    'linalg.',
  ),
  ...words('fft ifft fftn ifftn rfft irfft rfftn irfftn hfft ihfft fftfreq rfftfreq fftshift ifftshift', 'fft.'),
];

const owners: Record<string, object> = { cu, linalg, x: cu.NDArray.prototype, rng: cu.random(0) };

const page = read('docs/numpy.md');
const codeIn = (text: string): string[] => [...text.matchAll(/`([^`]+)`/g)].map((match) => match[1]);

/** The cells of each row of the tables under a heading. */
function rowsUnder(heading: string): string[][] {
  const section = page.split(/^## /m).find((part) => part.startsWith(heading)) ?? '';
  return [...section.matchAll(/^\|(.*`.*)\|$/gm)].map((match) => match[1].split('|'));
}

const [present, absent] = ['Names', 'Absent'].map((heading) => rowsUnder(heading).flatMap(([cell]) => codeIn(cell)));

function exists(name: string): boolean {
  const [owner, key] = name.split('.');
  return typeof Reflect.get(owners[owner] ?? {}, key) === 'function';
}

describe('docs/numpy.md', () => {
  test('has each function of the standard, as present or as absent', () => {
    expect(standard.filter((name) => present.includes(name) === absent.includes(name))).toEqual([]);
  });

  test("has a name of ours for each of NumPy's", () => {
    const uneven = rowsUnder('Names').filter(([theirs, ours]) => codeIn(theirs).length !== codeIn(ours).length);
    expect(uneven).toEqual([]);
  });

  test('has only names of ours that exist', () => {
    const listed = rowsUnder('Names').flatMap(([, ours]) => codeIn(ours));
    const mentioned = [...rowsUnder('Differences'), ...rowsUnder('Absent')]
      .flatMap((cells) => codeIn(cells.at(-1) ?? ''))
      .filter((code) => /^(cu|linalg|x|rng)\.\w+$/.test(code));
    expect(listed.length).toBeGreaterThan(standard.length / 2);
    expect([...listed, ...mentioned].filter((name) => !exists(name))).toEqual([]);
  });

  test('calls nothing absent that exists', () => {
    const plain = (name: string): string => name.replace(/^.*\.|_/g, '').toLowerCase();
    const ours = [cu, linalg, cu.NDArray.prototype].flatMap((owner) => Object.getOwnPropertyNames(owner).map(plain));
    expect(absent.filter((name) => ours.includes(plain(name)))).toEqual([]);
  });
});
