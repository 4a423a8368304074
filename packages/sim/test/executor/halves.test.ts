import { describe, expect, test } from 'vitest';
import { entry, range, sharedRig } from './rig.ts';

const rig = sharedRig();
const BLOCK = 256;

/** Runs code that turns `%r0` into `%h0` on each word. Late in a long kernel, the simulator compiles it another way. */
function map(code: string, words: readonly number[], isLate: boolean): number[] {
  const ptx = entry(`
    mov.u32 %r1, %ctaid.x; mad.lo.u32 %r1, %r1, ${BLOCK}, tid; mad.wide.u32 %rd0, %r1, 4, data; ld.global.u32 %r0, [%rd0];
    ${isLate ? 'cvt.rn.f16.f32 %h7, %r0;'.repeat(100) : ''}
    ${code}
    cvt.u32.u16 %r0, %h0; st.global.u32 [%rd0], %r0;`);
  const grid = Math.ceil(words.length / BLOCK);
  const data = new Int32Array(grid * BLOCK);
  data.set(words);
  rig().run(rig().kernel(ptx), { grid, block: BLOCK }, data);
  return [...data.subarray(0, words.length)];
}

const bitsOfFloat = (value: number) => new Int32Array(Float32Array.of(value).buffer)[0] as number;

describe.each([
  { type: 'f16', fractionBits: 10, bias: 15 },
  { type: 'bf16', fractionBits: 7, bias: 127 },
])('$type', ({ type, fractionBits, bias }) => {
  const unit = 2 ** fractionBits;
  const infinity = (2 * bias + 1) * unit;
  const numberOf = (bits: number) =>
    (bits < unit ? 2 * bits : (unit + (bits % unit)) * 2 ** (bits >> fractionBits)) * 2 ** (-bias - fractionBits);

  describe.each([
    ['early', false],
    ['late', true],
  ])('%s in a kernel', (_, isLate) => {
    test('a float at or beside each tie rounds to the nearest, and a tie to the even', () => {
      const cases = range(infinity).flatMap((bits) => {
        const tie = bitsOfFloat((numberOf(bits) + numberOf(bits + 1)) / 2);
        return [
          { float: tie - 1, half: bits },
          { float: tie, half: bits + (bits & 1) },
          { float: (tie + 1) | (1 << 31), half: (bits + 1) | (1 << 15) },
        ];
      });
      const floats = cases.map(({ float }) => float);
      const results = map(`cvt.rn.${type}.f32 %h0, %r0;`, floats, isLate);
      expect(cases.find(({ half }, index) => results[index] !== half)).toBeUndefined();
    });

    test('the least addend decides an fma whose product is a tie', () => {
      // Times 1.5, an odd significand below 4/3 lies halfway between two numbers.
      const oneAndHalf = bias * unit + unit / 2;
      const cases = range(bias - 1).flatMap((exponent) =>
        range(Math.floor(unit / 6), (index) => 2 * index + 1).flatMap((fraction) => {
          const factor = (bias + exponent) * unit + fraction;
          const below = factor + (unit + fraction - 1) / 2;
          return [
            { operands: factor | (0x0001 << 16), half: below + 1 },
            { operands: factor | (0x8001 << 16), half: below },
          ];
        }),
      );
      const code = `mov.b32 {%h1, %h3}, %r0; mov.b16 %h2, ${oneAndHalf}; fma.rn.${type} %h0, %h1, %h2, %h3;`;
      const words = cases.map(({ operands }) => operands);
      const results = map(code, words, isLate);
      expect(cases.find(({ half }, index) => results[index] !== half)).toBeUndefined();
    });
  });
});
