import { describe, test } from 'vitest';
import { bitsOf, checkIntegers, type IntegerModel } from './evaluate.ts';
import { range, sharedRig } from './rig.ts';

const rig = sharedRig();
const check = (code: string, types: string, model: IntegerModel) => checkIntegers(rig(), code, types.split(' '), model);

const bit = (value: bigint, index: number) => (value >> BigInt(index)) & 1n;
const fromBits = (count: number, each: (index: number) => bigint) =>
  range(count).reduce((sum, index) => sum | (each(index) << BigInt(index)), 0n);
const lengthOf = (value: bigint) => BigInt(value === 0n ? 0 : value.toString(2).length);

test.each(['pred', 'b16', 'b32', 'b64'])('logic works on every bit of a %s', (t) => {
  check(`and.${t} d, a, b`, `${t} ${t} ${t}`, (a, b) => a & b);
  check(`or.${t} d, a, b`, `${t} ${t} ${t}`, (a, b) => a | b);
  check(`xor.${t} d, a, b`, `${t} ${t} ${t}`, (a, b) => a ^ b);
  check(`not.${t} d, a`, `${t} ${t}`, (a) => ~a);
});

describe.each([32, 64])('in %d bits', (n) => {
  const t = `b${n}`;

  test('bits are counted and reversed', () => {
    check(`popc.${t} d, a`, `u32 ${t}`, (a) => BigInt(a.toString(2).replaceAll('0', '').length));
    check(`clz.${t} d, a`, `u32 ${t}`, (a) => BigInt(n) - lengthOf(a));
    check(`cnot.${t} d, a`, `${t} ${t}`, (a) => a === 0n);
    check(`brev.${t} d, a`, `${t} ${t}`, (a) => fromBits(n, (index) => bit(a, n - 1 - index)));
  });

  test.each([`u${n}`, `s${n}`])('bfind.%s finds the highest bit that is not a sign', (type) => {
    const position = (a: bigint) => lengthOf(a < 0n ? ~a : a) - 1n;
    check(`bfind.${type} d, a`, `u32 ${type}`, position);
    check(`bfind.shiftamt.${type} d, a`, `u32 ${type}`, (a) => (position(a) < 0n ? -1n : BigInt(n - 1) - position(a)));
  });

  test.each([`u${n}`, `s${n}`])('bfe.%s extracts a field, and pads it', (type) => {
    check(`bfe.${type} d, c, a, b`, `${type} count32 count32 ${type}`, (a, b, c) => {
      const [start, length] = [Number(a), Number(b)];
      const padding = type.startsWith('u') || length === 0 ? 0n : bit(c, Math.min(start + length, bitsOf(type)) - 1);
      return fromBits(n, (index) => (index < length && start + index < n ? bit(c, start + index) : padding));
    });
  });

  test('bfi inserts a field', () => {
    check(`bfi.${t} d, c, e, a, b`, `${t} count32 count32 ${t} ${t}`, (a, b, c, e) =>
      fromBits(n, (index) => (index >= a && index < a + b ? bit(c, index - Number(a)) : bit(e, index))),
    );
  });
});

test.each([
  ['clamp', (count: bigint) => (count > 32n ? 32n : count)],
  ['wrap', (count: bigint) => count % 32n],
])('shf and bmsk %s their counts', (mode, limit) => {
  const types = 'b32 count32 b32 b32';
  check(`shf.l.${mode}.b32 d, b, c, a`, types, (a, b, c) => ((b | (c << 32n)) << limit(a)) >> 32n);
  check(`shf.r.${mode}.b32 d, b, c, a`, types, (a, b, c) => (b | (c << 32n)) >> limit(a));
  check(`bmsk.${mode}.b32 d, a, b`, 'b32 count32 count32', (a, b) => (2n ** limit(b) - 1n) << limit(a));
});

test('lop3 takes the truth table of any function of three', () => {
  const functions: IntegerModel[] = [(a, b, c) => (a & b) | ~c, (a, b, c) => a ^ (b & ~c), () => 0n];
  for (const model of functions) {
    const table = (model(0xf0n, 0xccn, 0xaan, 0n) as bigint) & 0xffn;
    check(`lop3.b32 d, a, b, c, ${table}`, 'b32 b32 b32 b32', model);
  }
});

test('prmt picks bytes, or their signs', () => {
  check('prmt.b32 d, b, c, a', 'b32 b32 b32 b32', (a, b, c) =>
    fromBits(32, (index) => {
      const nibble = Number((a >> BigInt(4 * (index >> 3))) & 15n);
      return bit(b | (c << 32n), 8 * (nibble & 7) + (nibble & 8 ? 7 : index & 7));
    }),
  );
  check('prmt.b32.f4e d, b, c, a', 'b32 b32 b32 b32', (a, b, c) => (b | (c << 32n)) >> (8n * (a & 3n)));
  check('prmt.b32.rc8 d, b, c, a', 'b32 b32 b32 b32', (a, b) => ((b >> (8n * (a & 3n))) & 0xffn) * 0x01010101n);
});

test('mov packs and unpacks, lowest part first', () => {
  check('mov.b64 d, {a, b}', 'b64 b32 b32', (a, b) => a | (b << 32n));
  check('mov.b32 d, {a, 5}', 'b32 b16', (a) => a | (5n << 16n));
  check('mov.b64 d, {a, b, c, e}', 'b64 b16 b16 b16 b16', (a, b, c, e) => a | (b << 16n) | (c << 32n) | (e << 48n));
  check('mov.b64 {_, d}, a', 'b32 b64', (a) => a >> 32n);
  check('.reg .b16 x, y, z; mov.b64 {x, y, z, d}, a', 'b16 b64', (a) => a >> 48n);
});
