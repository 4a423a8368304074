// The forms of the floating-point instructions whose results are exact, and of the conversions.

import { type Family, family, type Options } from './family.ts';
import { numberOf } from './operands.ts';

const ROUND = '<rn|rz|rm|rp>';
const WHOLE = '<rni|rzi|rmi|rpi>';
const INTEGER = '<u8|s8|u16|s16|u32|s32|u64|s64>';
const HALF = '<f16|f16x2|bf16|bf16x2>';
const FLOAT = '<f32|f64|f16|f16x2|bf16|bf16x2>';
const ORDER = '<eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan>';
const NEAR_UNDERFLOW = 'lop3.b32 r0, a, 0x80000003, 0x800000, 0xea; lop3.b32 r1, b, 7, 0x3f7ffff8, 0xea';
const BOTH_PREDICATES = 'selp.b32 d, 1, 0, p; @q or.b32 d, d, 2';

/** Only `f32` and `f16` can be flushed and saturated. */
const PLAIN_ONLY = /\.(ftz|sat)\b.*\.(f64|bf16)/;

/** Which of two double NaNs gives its payload depends on the order in which ptxas has put them. */
const ANY_PAYLOAD: Options = {
  settle(result, { result: type }, sources) {
    const isNaN64 = (bits: bigint) => Number.isNaN(numberOf('f64', bits));
    return type === 'f64' && isNaN64(result) && sources.filter(isNaN64).length > 1 ? -1n : result;
  },
};

/** Arithmetic and comparison. */
export const FLOAT_FAMILIES: Family[] = [
  family(`<add|sub|mul><|.rn|.rz|.rm|.rp><|.ftz><|.sat>.f32 d, a, b`),
  family(`<add|sub|mul><|.rn|.rz|.rm|.rp>.f64 d, a, b`, ANY_PAYLOAD),
  family(`<add|sub|mul><|.rn><|.ftz><|.sat>.${HALF} d, a, b`, { except: PLAIN_ONLY }),
  family(`fma.${ROUND}<|.ftz><|.sat>.f32 d, a, b, c`),
  family(`fma.${ROUND}.f64 d, a, b, c`, ANY_PAYLOAD),
  family('mad.<rn|rz>.<f32|f64> d, a, b, c', ANY_PAYLOAD),
  family(`fma.rn<|.ftz><|.sat|.relu>.${HALF} d, a, b, c`, { except: PLAIN_ONLY }),
  // The rounding error of a product, which is zero unless the sum is fused.
  family(`mul.rn.${FLOAT} d, a, b; neg.T d, d; fma.rn.T d, a, b, d`, ANY_PAYLOAD),
  // Results just below the smallest normal number, where rounding decides what is flushed.
  family(`${NEAR_UNDERFLOW}; mul.${ROUND}.ftz.f32 d, r0, r1`),
  family(`${NEAR_UNDERFLOW}; fma.${ROUND}.ftz.f32 d, r0, r1, 0f00000000`),
  family(`div.${ROUND}<|.ftz>.f32 d, a, b`),
  family(`div.${ROUND}.f64 d, a, b`, ANY_PAYLOAD),
  family(`<rcp|sqrt>.${ROUND}<|.ftz>.f32 d, a`),
  family(`<rcp|sqrt>.${ROUND}.f64 d, a`),
  family('<add|mul|div>.rn.<f32|f64> d, a, <0f40490FDB|0d3FB999999999999A|-1.5|1e-3>', { except: /f64.*0f/ }),
  family(`<abs|neg><|.ftz>.${FLOAT} d, a`, { except: PLAIN_ONLY }),
  family('copysign.<f32|f64> d, a, b'),
  family('mov.<f32|f64> d, a'),
  family('<min|max><|.ftz><|.NaN><|.xorsign.abs>.<f32|f16|f16x2|bf16|bf16x2> d, a, b', { except: PLAIN_ONLY }),
  family('<min|max>.f64 d, a, b', ANY_PAYLOAD),
  family('testp.<finite|infinite|number|notanumber|normal|subnormal>.<f32|f64> d, a', { types: 'pred' }),
  family(`setp.${ORDER}<|.ftz>.<f32|f64|f16|bf16> d, a, b`, { types: 'pred', except: PLAIN_ONLY }),
  family(`setp.${ORDER}.<f16x2|bf16x2> p|q, a, b; ${BOTH_PREDICATES}`, { types: 'b32' }),
  family(`setp.ltu.<and|or|xor><|.ftz>.<f32|f16x2> p|q, a, b, <c|!c>; ${BOTH_PREDICATES}`, { types: 'b32 T T pred' }),
  family('set.<eq|ltu>.<u32|s32|f32|f16|bf16>.<f32|f64> d, a, b', { types: 'D' }),
  family('set.<eq|ltu><|.ftz>.<u16|s16|u32|s32|f16>.f16 d, a, b', { types: 'D' }),
  family('set.<eq|ltu>.<u16.bf16|s32.bf16|bf16.bf16|bf16.f16|u32.bf16x2|bf16x2.bf16x2> d, a, b', { types: 'D' }),
  family('set.<gt|nan><|.ftz>.<u32.f16x2|s32.f16x2|f16x2.f16x2|f32.f32> d, a, b', { types: 'D' }),
  family('set.le.<and|or|xor>.<u32.f16x2|f16x2.f16x2|f32.f64> d, a, b, c', { types: 'D T T pred' }),
];

const CONVERT = { types: 'D' };
/** These take only registers of exactly 8 bits. */
const BF16_AND_BYTE = /bf16\..8|8\.bf16/;

/** `cvt`. */
export const CONVERSION_FAMILIES: Family[] = [
  family(`cvt.${INTEGER}.${INTEGER} d, a`, CONVERT),
  // `.sat` is refused where every value fits.
  family(`cvt.sat.${INTEGER}.${INTEGER} d, a`, {
    ...CONVERT,
    except: /(\.\w+)\1|\.(u16\.u8|u32\.u(8|16)|u64\.u|s16\..8|s32\..(8|16)|s64\..(8|16|32))/,
  }),
  family('cvt.<u8|s8|u16|s16|u32|s32>.<u8|s8|s16|u32> d, a', { types: 'b64 b64' }),
  family(`cvt.${ROUND}.<f16|bf16|f32|f64>.${INTEGER} d, a`, { ...CONVERT, except: BF16_AND_BYTE }),
  family('cvt.rn<.ftz.f32|.sat.f32|.sat.f64|.sat.f16>.<s16|u32|s64> d, a', CONVERT),
  family(`cvt.${WHOLE}.${INTEGER}.<f16|bf16|f32|f64> d, a`, { ...CONVERT, except: BF16_AND_BYTE }),
  family('cvt.<rzi|rmi>.<u8|s8>.bf16 y0, a; cvt.u16.u8 d, y0', CONVERT),
  family(`cvt.<rmi|rpi><.ftz|.sat|.ftz.sat>.${INTEGER}.f32 d, a`, CONVERT),
  family(`cvt<|.rni|.rzi|.rmi|.rpi><|.ftz><|.sat>.f32.f32 d, a`),
  family(`cvt<|.rni|.rzi|.rmi|.rpi><|.sat>.<f16.f16|bf16.bf16|f64.f64> d, a`, { except: /sat.bf16/ }),
  family(`cvt.${ROUND}<|.ftz><|.sat>.<f32.f64|f16.f32|bf16.f32> d, a`, { ...CONVERT, except: /sat.bf16/ }),
  family(`cvt.${ROUND}.<f16.f64|bf16.f64|f16.bf16|bf16.f16> d, a`, CONVERT),
  family('cvt<|.ftz><|.sat>.<f64.f32|f32.f16|f32.bf16> d, a', { ...CONVERT, except: /sat.f32.bf16/ }),
  family('cvt.f64.<f16|bf16> d, a', CONVERT),
  family('cvt.<rn|rz><.relu|.satfinite|.relu.satfinite>.<f16|bf16>.f32 d, a', CONVERT),
  family('cvt.<rn|rz><|.relu><|.satfinite>.<f16x2|bf16x2>.f32 d, a, b', CONVERT),
  family('cvt.<rna|rn|rz|rn.relu|rz.relu>.tf32.f32 d, a', CONVERT),
  // ptxas takes one from the payload of a NaN, as it does from infinity.
  family('cvt.rna.satfinite.tf32.f32 d, a', {
    ...CONVERT,
    settle: (result, _, [a = 0n]) => (Number.isNaN(numberOf('f32', a)) ? -1n : result),
  }),
  family('cvt.rn.satfinite<|.relu>.<e4m3x2|e5m2x2>.<f32 d, a, b|f32 d, a, a|f16x2 d, a>', CONVERT),
  family('cvt.rn<|.relu>.f16x2.<e4m3x2|e5m2x2> d, a', CONVERT),
  family('cvt.pack.sat.<u16|s16>.s32 d, a, b'),
  family('cvt.pack.sat.<u8|s8|u4|s4|u2|s2>.s32.b32 d, a, b, c'),
];

/** Runs an instruction on `f32x2` once for each half. */
function byHalves(code: string): string {
  const sources = code.includes(', c') ? ['a', 'b', 'c'] : ['a', 'b'];
  const half = (result: string, parts: (register: string) => string) =>
    `${sources.map((source, index) => `mov.b64 ${parts(`r${index}`)}, ${source};`).join(' ')}
     ${code.replace(/x2 .*/, '')} ${result}, ${sources.map((_, index) => `r${index}`).join(', ')};`;
  return `${half('r3', (low) => `{${low}, _}`)} ${half('r4', (high) => `{_, ${high}}`)} mov.b64 d, {r3, r4}`;
}

/** Widens the sources that are halves, which all but the last are. */
function widened(code: string): string {
  const [, start, half] = /^(.*)\.(\w+) d/.exec(code) ?? [];
  if (code.includes(', c')) return `cvt.f32.${half} r0, a; cvt.f32.${half} r1, b; ${start} d, r0, r1, c`;
  return `cvt.f32.${half} r0, a; ${start} d, r0, b`;
}

function inTwoSteps(code: string): string {
  const step = code.replace(/ .*/, '').replace('.abs', '');
  const load = code.includes('.abs') ? 'abs.f32' : 'mov.f32';
  return `${load} r0, a; ${load} r1, b; ${load} r2, c; ${step} d, r0, r1; ${step} d, d, r2`;
}

/** The instructions that came with sm_100. No such card has been recorded: each is held to a substitute for sm_90. */
export const SM_100_SUBSTITUTED_FAMILIES: Family[] = [
  family(`<add|sub|mul>.${ROUND}<|.ftz>.f32x2 d, a, b`, { substitute: byHalves }),
  family(`fma.${ROUND}<|.ftz>.f32x2 d, a, b, c`, { substitute: byHalves }),
  family('<add|sub>.<rn|rm><|.sat>.f32.<f16|bf16> d, a, b', { types: 'D T D', substitute: widened }),
  family('fma.<rn|rp><|.sat>.f32.<f16|bf16> d, a, b, c', { types: 'D T T D', substitute: widened }),
  family('<min|max><|.ftz><|.NaN><|.abs>.f32 d, a, b, c', { substitute: inTwoSteps }),
];
