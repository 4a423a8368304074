import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PtxSyntaxError, parse, print } from '../src/index.ts';
import { COMPILED, HEADER, inKernel, RARE } from './samples.ts';

function errorOf(text: string): PtxSyntaxError {
  try {
    parse(text);
  } catch (error) {
    if (error instanceof PtxSyntaxError) return error;
    throw error;
  }
  throw new Error('The text was accepted.');
}

test('an error gives the line and column, and points into the line', () => {
  const error = errorOf(inKernel('\tadd.s32 a, b c;'));
  expect(error).toMatchObject({ code: 'CU_PTX_SYNTAX', line: 5, column: 15 });
  expect(error.message.split('\n')).toEqual([
    'Invalid PTX at line 5, column 15: expected "," or ";", but found "c".',
    '   add.s32 a, b c;',
    '                ^',
  ]);
});

test.each([
  ['', 1, 1, /".version"/],
  ['__global__ void k() {}', 1, 1, /".version"/],
  ['.version 8', 1, 10, /a version/],
  [`${HEADER}.entry k() {`, 4, 13, /the text ends/],
  [`${HEADER}  /* never\nclosed`, 4, 3, /comment is never closed/],
  [`${HEADER}.pragma "open;\n"`, 4, 9, /string is never closed/],
  [`${HEADER}.global .u33 x;`, 4, 9, /a type/],
  [`${HEADER}.global .align 3 .b8 x;`, 4, 18, /power of two/],
  [`${HEADER}.global .b8 x[-1];`, 4, 17, /-1 elements/],
  [inKernel('mov a, #1;'), 5, 8, /"#"/],
  [inKernel('mov a, ;'), 5, 8, /an operand/],
  [inKernel('mov a, 12ab;'), 5, 8, /not a number/],
  [inKernel('mov a, 09;'), 5, 8, /octal/],
  [inKernel('mov a, 0f3F80;'), 5, 8, /8 digits/],
  [inKernel('mov a, 18446744073709551616;'), 5, 8, /64 bits/],
  [inKernel('mov a, 1/0;'), 5, 11, /divides by zero/],
])('%j is refused at %d:%d', (text, line, column, message) => {
  expect(errorOf(text)).toMatchObject({ line, column, message: expect.stringMatching(message) });
});

const MILLION = 1_000_000;

test.each([
  ['100 MB of braces', () => inKernel('{'.repeat(100 * MILLION)), /limit of 64 MiB/],
  ['nested blocks', () => inKernel('{'.repeat(MILLION)), /nested/],
  ['nested vectors', () => inKernel(`mov ${'{'.repeat(MILLION)}`), /nested/],
  ['nested addresses', () => inKernel(`ld ${'[a,'.repeat(MILLION)}`), /nested/],
  ['nested indices', () => inKernel(`ld ${'a['.repeat(MILLION)}`), /nested/],
  ['nested parentheses', () => inKernel(`mov ${'('.repeat(MILLION)}`), /nested/],
  ['nested signs', () => inKernel(`mov ${'-~'.repeat(MILLION)}`), /nested/],
  ['nested conditions', () => inKernel(`mov ${'1?1:'.repeat(MILLION)}`), /nested/],
  ['nested initialisers', () => `${HEADER}.global .b8 x = ${'{'.repeat(MILLION)}`, /nested/],
  ['an endless number', () => inKernel(`mov ${'9'.repeat(10 * MILLION)};`), /digits/],
  ['an endless run of labels', () => inKernel('T: .branchtargets L<4000000000>;'), /run of labels/],
])('%s are refused at a limit, in few words', (_, make, message) => {
  const error = errorOf(make());
  expect(error.message).toMatch(message);
  expect(error.message.length).toBeLessThan(500);
});

test('damaged PTX is refused at a place within it, or else prints stably', () => {
  const fragment = fc.oneof(
    fc.constantFrom('', ...'{}[]()<>,;:.@!|+-"%\n\0', '/*', '0x', '0f', '1e', '::', '.reg ', 'WARP_SZ', '.5'),
    fc.string({ unit: 'binary', maxLength: 3 }),
  );
  const edit = fc.record({ at: fc.noBias(fc.nat()), removed: fc.nat(12), fragment });
  const sample = fc.oneof({ arbitrary: fc.constant(RARE), weight: 9 }, { arbitrary: fc.constant(COMPILED), weight: 1 });
  const property = fc.property(sample, fc.array(edit, { minLength: 1, maxLength: 2 }), (original, edits) => {
    const text = edits.reduce((each, { at, removed, fragment }) => {
      const start = at % each.length;
      return each.slice(0, start) + fragment + each.slice(start + removed);
    }, original);
    let printed: string;
    try {
      printed = print(parse(text));
    } catch {
      const { line, column } = errorOf(text);
      expect(column - 1).toBeLessThanOrEqual(text.split('\n')[line - 1]?.length ?? -1);
      return;
    }
    expect(print(parse(printed))).toBe(printed);
  });
  fc.assert(property, { seed: 1, numRuns: 1500 });
});
