import { describe, test } from 'vitest';
import { asType, bitsOf, checkIntegers, clamp, type IntegerModel, larger, smaller } from './evaluate.ts';
import { sharedRig } from './rig.ts';

const rig = sharedRig();
const check = (code: string, types: string, model: IntegerModel) => checkIntegers(rig(), code, types.split(' '), model);

describe.each(['u16', 's16', 'u32', 's32', 'u64', 's64'])('in %s', (t) => {
  const bits = BigInt(bitsOf(t));
  const binary = (opcode: string, model: IntegerModel) => check(`${opcode}.${t} d, a, b`, `${t} ${t} ${t}`, model);

  test('sums and differences wrap', () => {
    binary('add', (a, b) => a + b);
    binary('sub', (a, b) => a - b);
    check(`add.${t} a, a, a; sub.${t} d, a, -3`, `${t} ${t}`, (a) => 2n * a + 3n);
  });

  test('a product has a low and a high half', () => {
    binary('mul.lo', (a, b) => a * b);
    binary('mul.hi', (a, b) => (a * b) >> bits);
    check(`mad.lo.${t} d, a, b, c`, `${t} ${t} ${t} ${t}`, (a, b, c) => a * b + c);
    check(`mad.hi.${t} d, a, b, c`, `${t} ${t} ${t} ${t}`, (a, b, c) => ((a * b) >> bits) + c);
  });

  test('division rounds towards zero', () => {
    const isDefined = (a: bigint, b: bigint) => b !== 0n && a / b === asType(t, a / b);
    binary('div', (a, b) => (isDefined(a, b) ? a / b : undefined));
    binary('rem', (a, b) => (isDefined(a, b) ? a % b : undefined));
  });

  test('order follows the sign of the type', () => {
    binary('min', smaller);
    binary('max', larger);
    const comparisons: Record<string, IntegerModel> = {
      eq: (a, b) => a === b,
      ne: (a, b) => a !== b,
      lt: (a, b) => a < b,
      le: (a, b) => a <= b,
      gt: (a, b) => a > b,
      ge: (a, b) => a >= b,
    };
    for (const [name, model] of Object.entries(comparisons))
      check(`setp.${name}.${t} d, a, b`, `pred ${t} ${t}`, model);
  });

  test('a shift past the width shifts everything out', () => {
    check(`shl.b${bits} d, a, b`, `${t} ${t} count32`, (a, b) => a << b);
    check(`shr.${t} d, a, b`, `${t} ${t} count32`, (a, b) => a >> b);
    check(`shl.b${bits} d, a, 3`, `${t} ${t}`, (a) => a << 3n);
    check(`shr.${t} d, a, 3`, `${t} ${t}`, (a) => a >> 3n);
  });

  test('cvt extends or chops, and with .sat clamps', () => {
    for (const to of ['s8', 'u8', 's16', 'u32', 's32', 'u64', 's64']) {
      check(`cvt.${to}.${t} d, a`, `${to} ${t}`, (a) => a);
      const canOverflow = [asType(t, -1n), 2n ** (bits - 1n) - 1n].some((edge) => clamp(to, edge) !== edge);
      if (canOverflow) check(`cvt.sat.${to}.${t} d, a`, `${to} ${t}`, (a) => clamp(to, a));
    }
  });
});

test.each(['u16', 's16', 'u32', 's32'])('a wide product of %s loses nothing', (t) => {
  const wide = `${t[0]}${2 * bitsOf(t)}`;
  check(`mul.wide.${t} d, a, b`, `${wide} ${t} ${t}`, (a, b) => a * b);
  check(`mad.wide.${t} d, a, b, c`, `${wide} ${t} ${t} ${wide}`, (a, b, c) => a * b + c);
  for (const k of [1n, 8n, 12n]) check(`mul.wide.${t} d, a, ${k}`, `${wide} ${t}`, (a) => a * k);
});

test.each(['s16', 's32', 's64'])('neg and abs change the sign of %s', (t) => {
  check(`neg.${t} d, a`, `${t} ${t}`, (a) => -a);
  check(`abs.${t} d, a`, `${t} ${t}`, (a) => (a < 0n ? -a : a));
});

test('cvt reads part of a wider register, and fills a wider one by its type', () => {
  check('cvt.s32.s8 d, a', 's32 u32', (a) => asType('s8', a));
  check('cvt.s64.s32 d, a', 's64 u64', (a) => asType('s32', a));
  check('cvt.s8.s32 d, a', 's32 s32', (a) => asType('s8', a));
});

test('.sat holds a sum to the range of s32', () => {
  check('add.sat.s32 d, a, b', 's32 s32 s32', (a, b) => clamp('s32', a + b));
  check('sub.sat.s32 d, a, b', 's32 s32 s32', (a, b) => clamp('s32', a - b));
});

test.each(['u32', 'u64'])('carries and borrows pass along a chain of %s', (t) => {
  const bits = BigInt(bitsOf(t));
  const chain = (code: string, model: IntegerModel) =>
    check(code.replaceAll('.T', `.${t}`), `${t} ${t} ${t} ${t} ${t}`, model);
  const join = (lo: bigint, hi: bigint) => lo + (hi << bits);
  chain('add.cc.T a, a, b; addc.T d, c, e', (a, b, c, e) => (join(a, c) + join(b, e)) >> bits);
  chain(
    'add.cc.T a, a, b; addc.cc.T c, c, e; addc.T d, 0, 0',
    (a, b, c, e) => (join(a, c) + join(b, e)) >> (2n * bits),
  );
  chain(
    'sub.cc.T a, a, b; subc.cc.T c, c, e; subc.T d, 0, 0',
    (a, b, c, e) => (join(a, c) - join(b, e)) >> (2n * bits),
  );
  chain('mad.lo.cc.T c, a, b, c; madc.hi.T d, a, b, e', (a, b, c, e) => (a * b + join(c, e)) >> bits);
});

test('setp joins its outcome, and the opposite, with a third predicate', () => {
  check('setp.lt.and.s32 d, a, b, !c', 'pred s32 s32 pred', (a, b, c) => a < b && !c);
  check('.reg .pred p; setp.lt.or.s32 p|d, a, b, c', 'pred s32 s32 pred', (a, b, c) => a >= b || c === 1n);
  check('setp.hs.xor.u32 d, a, b, c', 'pred u32 u32 pred', (a, b, c) => a >= b !== (c === 1n));
});

test('set and selp turn a predicate into a value', () => {
  check('set.gt.u32.s64 d, a, b', 'u32 s64 s64', (a, b) => (a > b ? -1n : 0n));
  check('set.gt.f32.s32 d, a, b', 'u32 s32 s32', (a, b) => (a > b ? 0x3f800000n : 0n));
  for (const t of ['b16', 'b32', 'f64']) check(`selp.${t} d, a, b, c`, `${t} ${t} ${t} pred`, (a, b, c) => (c ? a : b));
});

test('a guarded instruction leaves its register alone when the guard fails', () => {
  check('mov.b64 d, a; @!c mov.b64 d, b', 'b64 b64 b64 pred', (a, b, c) => (c ? a : b));
});
