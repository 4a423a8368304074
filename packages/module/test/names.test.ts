import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { Module } from '@cu/module';
import { errorOf } from '@cu/testing';
import fc from 'fast-check';
import { expect, test } from 'vitest';

/** Symbols from nvcc, each with what c++filt makes of it. */
const rows = gunzipSync(readFileSync(new URL('binaries/names.tsv.gz', import.meta.url)))
  .toString()
  .split('\n')
  .map((line) => line.split('\t'));
const typed = Module.fromFile(new URL('kernels/typed.ptx', import.meta.url));

function ptxOf(symbols) {
  return `.version 8.0\n.target sm_75\n.address_size 64\n${symbols.map((symbol) => `.entry ${symbol}() { ret; }`).join('\n')}`;
}

const moduleOf = (...symbols) => Module.fromPtx(ptxOf(symbols));
const corpus = moduleOf(...rows.map(([symbol]) => symbol));

test('kernels of CUB, Thrust and templates of every kind are demangled as by c++filt', () => {
  const withoutResult = (text) => text.replace(/^(void|std::enable_if<.*?>::type) /, '');

  expect(rows.length).toBeGreaterThan(300);
  expect(corpus.kernels.map(({ declaration }) => declaration)).toEqual(rows.map(([, text]) => withoutResult(text)));
});

test("each of them is found by c++filt's spelling, with other spacing", () => {
  for (const { name, declaration } of corpus.kernels) {
    expect(corpus.kernel(declaration.replaceAll(', ', ' ,').replaceAll('> >', '>>')).name).toBe(name);
  }
});

test.for([
  'ns::iterate<float, 8u>',
  ' ::ns :: iterate < float,8u > ',
  'ns::iterate<float, 8>',
  'iterate<float, 8U>',
  'void ns::iterate<float, 8u>(float *, float)',
  '_ZN2ns7iterateIfLj8EEEvPT_S1_',
])('"%s" finds an instance of a template', (name) => {
  expect(typed.kernel(name).name).toBe('ns::iterate<float, 8u>');
});

test.for([
  ['one<unsigned>', 'one<unsigned int>'],
  ['one<long int>', 'one<long>'],
  ['one<std::uint8_t>', 'one<unsigned char>'],
  ['one<const char *>', 'one<char const*>'],
  ['one<half>', 'one<__half>'],
  ['value<-5>', 'value<(short)-5>'],
  ['hidden<float>', '(anonymous namespace)::hidden<float>'],
  ['member', 'member<Tile<double, 5> >'],
])('%s is another way to write %s', ([written, name]) => {
  expect(corpus.kernel(written).name).toBe(name);
});

test('a name that leaves out nothing wins over longer ones, and an alias is one more name', () => {
  const module = Module.fromImages([Buffer.from(ptxOf(['_ZN2ns1fEv', '_Z1fv', '_Z1fIiEvv']))], {
    aliases: { 'f<Index>': '_Z1fIiEvv' },
  });

  expect(['f', 'f(void)', 'ns::f', 'f< Index >'].map((name) => module.kernel(name).name)).toEqual([
    'f',
    'f',
    'ns::f',
    'f<int>',
  ]);
});

test('a static kernel of relocatable code is found without the prefix of its file', () => {
  expect(moduleOf('__nv_static_24__8ebdd77e_4_a_cu_counter__Z3bigv').kernel('big').name).toBe('big');
});

test('an ambiguous name lists its candidates, and parameters choose among them', () => {
  expect(errorOf(() => typed.kernel('put'))).toMatchObject({
    code: 'CU_AMBIGUOUS_NAME',
    message: expect.stringMatching(/put\(int\*, int\)\s+put\(unsigned int\*, unsigned int\)$/),
  });
  expect(errorOf(() => typed.kernel('iterate')).message).toContain('ns::iterate<int, 8u>(int*, int)');
  for (const kernel of [typed.kernel('put(unsigned*, unsigned)'), typed.kernel('put', ['uint32_t*', 'uint32_t'])]) {
    expect(errorOf(() => kernel.launch({ threads: 1 }, null, -1)).message).toContain('from 0 to 4294967295');
  }
});

test('a missing name lists the likeliest first, demangled, and only a few', () => {
  const { code, message } = errorOf(() => corpus.kernel('ns::iterate<float, 9>'));

  expect(code).toBe('CUDA_ERROR_NOT_FOUND');
  expect(message).toMatch(/It has:\s+ns::iterate</);
  expect(message).toContain(`and ${rows.length - 20} more`);
});

test('module.kernels gives names, signatures and layouts', () => {
  expect(typed.kernels.find(({ name }) => name === 'fold')).toEqual({
    name: 'fold',
    symbol: '_Z4foldPf4Span4Mode',
    declaration: 'fold(float*, Span, Mode)',
    signature: ['float*', 'struct Span', 'enum Mode'],
    params: [
      { offset: 0, size: 8 },
      { offset: 8, size: 16 },
      { offset: 24, size: 4 },
    ],
  });
  for (const { symbol, name, signature } of typed.kernels) expect(typed.kernel(symbol, signature).name).toBe(name);
});

test('a damaged symbol is still found by itself', () => {
  const edit = fc.tuple(fc.nat(), fc.nat(3), fc.stringMatching(/^[\dA-Za-z_]{0,3}$/));
  const damaged = fc
    .tuple(fc.constantFrom(...rows), fc.array(edit, { minLength: 1, maxLength: 3 }))
    .map(([[symbol], edits]) =>
      edits.reduce((text, [place, cut, added]) => {
        const at = 2 + (place % text.length);
        return text.slice(0, at) + added + text.slice(at + cut);
      }, symbol),
    );

  fc.assert(
    fc.property(damaged, (symbol) => {
      const module = moduleOf(symbol);
      expect(module.kernel(symbol).name).toBe(module.kernels[0].name);
    }),
    { seed: 3, numRuns: 1000 },
  );
});

test.for(
  Object.entries({
    deep: `_Z1f${'P'.repeat(10_000)}i`,
    'deep in expressions': `_Z1f1AIX${'nt'.repeat(10_000)}Li1EEE`,
    'doubled at each step': `_Z1f1AIiiE${Array.from({ length: 35 }, (_, i) => `S_IS${i.toString(36)}_S${i.toString(36)}_E`.toUpperCase()).join('')}`,
    circular: '_Z1fPS_',
  }),
)('parameters that are %s have no types, and the kernel keeps its name', ([, symbol]) => {
  expect(moduleOf(symbol).kernels).toMatchObject([{ name: 'f', declaration: 'f()', signature: undefined }]);
});

test('a name that is too long or too deep, or that contains itself, stays mangled', () => {
  const symbols = [`_Z1f${'i'.repeat(70_000)}`, `_ZN${'1a'.repeat(10_000)}Ev`, '_Z1fIT_EvT_'];

  expect(moduleOf(...symbols).kernels.map(({ name }) => name)).toEqual(symbols);
});
