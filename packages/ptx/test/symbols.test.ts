import { expect, test } from 'vitest';
import { parse } from '../src/index.ts';
import { kernelSignatures, moduleVariables } from '../src/internal.ts';
import { COMPILED, HEADER } from './samples.ts';

test('parameters lie where C would put them, with no padding after the last', () => {
  // calls(char, int *, struct { char; double; }, short)
  expect(kernelSignatures(parse(COMPILED))[0]).toMatchObject({
    name: 'calls',
    paramBytes: 34,
    params: [
      { name: 'calls_param_0', type: 'u8', isArray: false, offset: 0, size: 1 },
      { type: 'u64', isArray: false, offset: 8, size: 8 },
      { type: 'b8', isArray: true, offset: 16, size: 16 },
      { type: 'u16', isArray: false, offset: 32, size: 2 },
    ],
  });
});

test('the alignment after .ptr is that of the data, and moves no parameter', () => {
  const [kernel] = kernelSignatures(parse(`${HEADER}.entry k(.param .u8 a, .param .u64 .ptr .align 256 p) {}`));
  expect(kernel?.params).toMatchObject([{ isPointer: false }, { isPointer: true, offset: 8 }]);
});

test('only the kernels that are defined have signatures', () => {
  const module = parse(`${HEADER}.extern .entry elsewhere(); .func helper() {} .entry bare {}`);
  expect(kernelSignatures(module)).toEqual([{ name: 'bare', paramBytes: 0, params: [] }]);
});

test('the variables of a module are those that it defines in global and constant memory', () => {
  const module = parse(`${HEADER}
    .global .b8 short[32] = {1}; .const .v2 .f32 grid[3][2]; .global .u16 counted[] = {1, 2, 3};
    .extern .global .u32 elsewhere; .shared .u32 perBlock;`);
  expect(moduleVariables(module)).toEqual([
    { name: 'short', space: 'global', type: 'b8', byteCount: 32 },
    { name: 'grid', space: 'const', type: 'f32', byteCount: 48 },
    { name: 'counted', space: 'global', type: 'u16', byteCount: 6 },
  ]);
});
