import { describe, expect, test } from 'vitest';
import { type PtxFunction, parse } from '../src/index.ts';
import { HEADER, inKernel } from './samples.ts';

const bodyOf = (statements: string) => (parse(inKernel(statements)).items[0] as PtxFunction).body;
const itemsOf = (text: string) => parse(HEADER + text).items;
const name = (name: string, component?: string) => ({ kind: 'name', name, component });
const integer = (value: bigint) => ({ kind: 'integer', value });

function operandOf(text: string) {
  const [instruction] = bodyOf(`op ${text};`) ?? [];
  return instruction?.kind === 'instruction' && instruction.operands[0];
}

test('the header gives the version, the target and the size of addresses', () => {
  expect(parse('.version 8.10 .target sm_90a, debug .address_size 64')).toEqual({
    version: { major: 8, minor: 10 },
    target: ['sm_90a', 'debug'],
    addressSize: 64,
    items: [],
  });
  expect(parse('.version 6.0 .target sm_50').addressSize).toBe(32);
});

test('an instruction has a guard, an opcode, modifiers and a line', () => {
  expect(bodyOf('\n@!%p1 tex.2d.L2::128B.shared::cta.f32\n  a;')).toEqual([
    {
      kind: 'instruction',
      line: 6,
      guard: { name: '%p1', negated: true },
      opcode: 'tex',
      modifiers: ['2d', 'L2::128B', 'shared::cta', 'f32'],
      operands: [name('a')],
    },
  ]);
});

test.each([
  ['%tid.x', name('%tid', 'x')],
  ['$str$1', name('$str$1')],
  ['table+8', { kind: 'sum', name: 'table', offset: 8n }],
  ['table[2]', { kind: 'element', name: 'table', index: integer(2n) }],
  ['!p', { kind: 'not', operand: name('p') }],
  ['%r1|%p1', { kind: 'pair', first: name('%r1'), second: name('%p1') }],
  ['{_, -1}', { kind: 'vector', elements: [name('_'), integer(-1n)] }],
  ['[%rd1+-8]', { kind: 'address', base: '%rd1', offset: -8n }],
  ['[0x100]', { kind: 'address', base: undefined, offset: 256n }],
  ['[t, {x, y}]', { kind: 'address', base: 't', rest: [{ kind: 'vector', elements: [name('x'), name('y')] }] }],
])('%s is an operand', (text, operand) => {
  expect(operandOf(text)).toMatchObject(operand);
});

describe('a constant', () => {
  test.each([
    ['0X1F79U', 0x1f79n],
    ['0xe', 14n],
    ['017', 15n],
    ['0b101', 5n],
    ['18446744073709551615', 2n ** 64n - 1n],
    ['-9223372036854775807 - 1', -(2n ** 63n)],
    ['WARP_SZ - 1', 31n],
    ['1 + 2 * 3 << 1 | 1', 15n],
    ['10 - 3 - 2', 5n],
    ['-7 / 2', -3n],
    ['-1 < 0', 1n],
    ['-1 < 0U', 0n],
    ['(.u64)-1 >> 60', 15n],
    ['~0', 2n ** 64n - 1n],
    ['1.5 > 2.0 ? 10 : !0', 1n],
  ])('%s is %s', (text, value) => {
    expect(operandOf(text)).toEqual(integer(value));
  });

  test.each([
    ['0f7FC00001', 32, 0x7fc00001n],
    ['-0F3F800000', 32, 0xbf800000n],
    ['0d3FF8000000000000', 64, 0x3ff8n << 48n],
    ['15e-1', 64, 0x3ff8n << 48n],
    ['.5 + 1.', 64, 0x3ff8n << 48n],
  ])('%s is a float of %d bits', (text, width, bits) => {
    expect(operandOf(text)).toEqual({ kind: 'float', width, bits });
  });
});

test('a scope of inline assembly declares its own registers', () => {
  expect(bodyOf('{.reg.b16 low, %high<4>; L: ret;}')).toMatchObject([
    {
      kind: 'block',
      body: [
        { kind: 'variable', space: 'reg', type: 'b16', name: 'low', count: undefined },
        { kind: 'variable', space: 'reg', type: 'b16', name: '%high', count: 4 },
        { kind: 'label', name: 'L' },
        { opcode: 'ret', operands: [] },
      ],
    },
  ]);
});

test('an indirect call has lists of results and arguments, and a prototype', () => {
  const list = (...names: string[]) => ({ kind: 'arguments', elements: names.map((each) => name(each)) });
  expect(bodyOf('P: .callprototype (.param .b32 _) _ (.param .b64 _); call (r), %rd1, (a, b), P;')).toMatchObject([
    { kind: 'callprototype', name: 'P', results: [{ type: 'b32' }], params: [{ type: 'b64' }] },
    { operands: [list('r'), name('%rd1'), list('a', 'b'), name('P')] },
  ]);
});

test('a run of branch targets is spelt out', () => {
  expect(bodyOf('T: .branchtargets A, L<2>;')).toMatchObject([{ name: 'T', targets: ['A', 'L0', 'L1'] }]);
});

test('an initialiser holds numbers, addresses and bytes of addresses', () => {
  const [variable] = itemsOf('.global .u64 x[2][] = {{1, f}, {generic(y)+8, 0xFF00(y), 0xFF00(0x1234)}};');
  const first = [integer(1n), { kind: 'addressOf', name: 'f', generic: false }];
  const second = [{ name: 'y', generic: true, offset: 8n }, { name: 'y', mask: 0xff00n }, integer(0x12n)];
  expect(variable).toMatchObject({
    dimensions: [2, null],
    initializer: { elements: [{ elements: first }, { elements: second }] },
  });
});

test('a function has a linkage, results and directives, and a declaration has no body', () => {
  expect(itemsOf('.extern .func (.param .b32 r) f() .noreturn; .weak .entry k .maxntid 128, 2 {}')).toMatchObject([
    { kind: 'func', linkage: 'extern', results: [{ name: 'r' }], directives: [{ name: 'noreturn' }], body: undefined },
    { kind: 'entry', linkage: 'weak', params: [], directives: [{ name: 'maxntid', values: [128n, 2n] }], body: [] },
  ]);
});

test('debug information needs no semicolons', () => {
  expect(bodyOf('.loc 2 152 3, function_name $s+1, inlined_at 1 13 30\n.loc 1 4 0')).toMatchObject([
    { position: { file: 2, line: 152, column: 3 }, inlined: { functionName: { name: '$s' }, at: { line: 13 } } },
    { position: { file: 1, line: 4, column: 0 }, inlined: undefined },
  ]);
  expect(itemsOf('.file 1 "a.cu" .section .debug_info { L: .b8 1,2 .b32 .debug_loc+4 .b64 B-A }')).toMatchObject([
    { kind: 'file', index: 1, path: 'a.cu' },
    {
      name: 'debug_info',
      body: [
        { kind: 'label', name: 'L' },
        { type: 'b8', values: [integer(1n), integer(2n)] },
        { type: 'b32', values: [{ name: '.debug_loc', offset: 4n }] },
        { type: 'b64', values: [{ name: 'B', minus: 'A' }] },
      ],
    },
  ]);
});

test('a byte order mark, CRLF and comments in any script change nothing, line numbers included', () => {
  const clean = inKernel('\n\nmov.u32 a, 1;\nret;');
  const messy = `\uFEFF${inKernel('/* 两行\n注释 */ // é\nmov.u32 a, /**/ 1;\nret;')}// end`.replaceAll('\n', '\r\n');
  expect(parse(messy)).toEqual(parse(clean));
});
