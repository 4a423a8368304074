import { CudaError as BuiltCudaError } from '@cu/base';
import { expect, test } from 'vitest';
import { CudaError, cudaError, hasCode } from './error.ts';

test('an error is an Error whose stack starts with its code and message', () => {
  const error = cudaError('CU_DISPOSED', 'What happened.', 'The way out.');
  expect(error).toBeInstanceOf(Error);
  expect(error).toMatchObject({ name: 'CudaError', code: 'CU_DISPOSED', message: 'What happened.\n  The way out.' });
  expect(error.stack).toMatch(/^CudaError \[CU_DISPOSED\]: What happened\.\n {2}The way out\.\n {4}at /);
});

test.each([
  ['CUDA_ERROR_ILLEGAL_ADDRESS', true],
  ['CUDA_ERROR_LAUNCH_FAILED', true],
  ['CUDA_ERROR_ASSERT', true],
  ['CUDA_ERROR_OUT_OF_MEMORY', false],
  ['CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES', false],
  ['CU_SIM_OUT_OF_BOUNDS', false],
] as const)('%s has fatal: %s', (code, fatal) => {
  expect(new CudaError(code, '').fatal).toBe(fatal);
});

test("instanceof knows another copy's errors, and no look-alikes", () => {
  expect(BuiltCudaError).not.toBe(CudaError);
  const values = [new BuiltCudaError('CU_DISPOSED', ''), Object.assign(new Error(), { code: 'CU_DISPOSED' }), null, ''];
  expect(values.map((value) => value instanceof CudaError)).toEqual([true, false, false, false]);
  expect(values.map((value) => hasCode(value, 'CU_NO_DRIVER', 'CU_DISPOSED'))).toEqual([true, false, false, false]);
  expect(hasCode(values[0], 'CU_NO_DRIVER')).toBe(false);
});
