// Holds the manual's links, length and figures, and its lists of codes and variables, to the repository.

import { existsSync } from 'node:fs';
import { join, posix } from 'node:path';
import { describe, expect, test } from 'vitest';
import { filesUnder, read, readPages, root } from './pages.ts';

const pages = readPages();
const manual = pages.map(({ path }) => path).filter((path) => /^docs\/[^/]+$/.test(path));
const matches = (text: string, pattern: RegExp): string[] => [...text.matchAll(pattern)].map((match) => match[1]);
const without = (some: string[], others: string[]) => [...new Set(some)].filter((item) => !others.includes(item));

describe('links', () => {
  const index = 'docs/README.md';
  const links = pages.flatMap(({ path, prose }) =>
    matches(prose.replace(/`[^`\n]*`/g, ''), /\]\(([^)\s]+)\)/g)
      .filter((link) => !/^\w+:/.test(link))
      .map((link) => {
        const [file, anchor] = link.split('#');
        return { from: path, link, anchor, target: file ? posix.join(posix.dirname(path), file) : path };
      }),
  );

  /** As GitHub makes them. */
  const anchorsOf = (target: string): string[] =>
    matches(pages.find(({ path }) => path === target)?.prose ?? '', /^#+ (.*)$/gm).map((heading) =>
      heading
        .toLowerCase()
        .replace(/[^\p{L}\d _-]/gu, '')
        .replaceAll(' ', '-'),
    );

  test('each leads to a file, and to a heading in it', () => {
    const broken = links.filter(
      ({ target, anchor }) => !existsSync(join(root, target)) || (anchor && !anchorsOf(target).includes(anchor)),
    );
    expect(broken.map(({ from, link }) => `${from}: ${link}`)).toEqual([]);
  });

  test('the index has one to each page of the manual', () => {
    const linked = links.filter(({ from }) => from === index).map(({ target }) => target);
    expect(without(manual, [index, ...linked])).toEqual([]);
  });

  test("those of a package's README lead to files that are installed beside it", () => {
    const published = links.filter(({ from }) => /^(packages\/[^/]+|apps\/cli)\/README\.md$/.test(from));
    const broken = published.filter(({ from, link }) => {
      const { dependencies = {} } = JSON.parse(read(posix.join(posix.dirname(from), 'package.json')));
      return !(`@cu/${/^\.\.\/(\w+)\/README\.md$/.exec(link)?.[1]}` in dependencies);
    });
    expect(published).not.toEqual([]);
    expect(broken.map(({ from, link }) => `${from}: ${link}`)).toEqual([]);
  });
});

test('the manual and the README have under 30,000 words, as wc counts them', () => {
  expect([...manual, 'README.md'].flatMap((path) => read(path).match(/\S+/g) ?? []).length).toBeLessThan(30_000);
});

test("the README's times are those of the benchmarks' softmax", () => {
  const row = /^\| softmax \|.*/m.exec(read('docs/benchmarks.md'))?.[0] ?? '';
  const [ours, pyTorch, , compiled] = matches(row, /\| ([\d,.]+) /g);
  expect(matches(read('README.md'), /([\d,.]+) µs/g)).toEqual([ours, pyTorch, compiled]);
});

describe('docs/errors.md', () => {
  const firstColumn = (path: string): string[] =>
    matches(read(path), /^\|([^|]*)/gm).flatMap((cell) => matches(cell, /`(\w+)`/g));
  const listed = firstColumn('docs/errors.md');
  const variables = firstColumn('docs/installing.md');

  // results.ts has all of NVIDIA's names, of which the page has those that other code explains or acts on.
  const source = [...filesUnder('packages'), ...filesUnder('apps/cli')]
    .filter((path) => /^\w+\/\w+\/src\/.*(?<!\.test)\.ts$/.test(path) && path !== 'packages/base/src/results.ts')
    .map(read)
    .join('\n');
  const inSource = [
    ...matches(source, /['"](CU_\w*[A-Z])['"]/g),
    ...matches(source, /\b(CUDA_ERROR_\w+)/g),
    ...matches(source, /\brefuse\(\s*'([A-Z_]+)'/g).map((name) => `CUDA_ERROR_${name}`),
    ...matches(source, /^ +((?:CUBLAS_STATUS_|CUSOLVER_STATUS_|CUFFT_|nccl)\w+): \[\s*\d/gm),
  ];

  test('has each code that the source has, but for the variables of docs/installing.md', () => {
    expect(without(inSource, [...listed, ...variables])).toEqual([]);
  });

  test('has no other code, and none twice', () => {
    expect(without(listed, inSource)).toEqual([]);
    expect(listed.filter((code, index) => listed.indexOf(code) !== index)).toEqual([]);
  });
});
