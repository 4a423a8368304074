import { execFileSync, spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import type { ModuleHandle } from '@cu/driver';
import { beforeAll, describe, expect, test } from 'vitest';
import { type Argument, fixture, type LaunchSize, range, sharedRig } from './rig.ts';

const rig = sharedRig();
const hasNvcc = spawnSync('nvcc', ['--version']).status === 0;

function compileForDebugging(name: string): string {
  const source = fileURLToPath(new URL(`kernels/${name}.cu`, import.meta.url));
  return execFileSync('nvcc', ['-ptx', '-G', source, '-o', '-'], { encoding: 'utf8', maxBuffer: 64 << 20 });
}

/** Loads a module before the tests of a suite, and gives a way to run its kernels. */
function kernelsOf(ptx: () => string) {
  let module: ModuleHandle;
  beforeAll(() => {
    module = rig().load(ptx());
  }, 60_000);
  return (name: string, shape: LaunchSize, ...args: Argument[]) =>
    rig().run(rig().cu.cuModuleGetFunction(module, name), shape, ...args);
}

function testLanguage(ptx: (name: string) => string): void {
  const run = kernelsOf(() => ptx('language'));

  test('a function calls itself', () => {
    const out = new Int32Array(12);
    run('recurse', { block: 12 }, out);
    expect([...out]).toEqual([0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89]);
  });

  test('each thread calls its own virtual function and function pointer', () => {
    const out = new Int32Array(6);
    run('dispatch', { block: 6 }, out);
    expect([...out]).toEqual([0, 0, 8, -4, 32, -12]);
  });

  test('a struct is passed to a kernel, to a function and back, by value', () => {
    const struct = new DataView(new ArrayBuffer(24));
    struct.setInt8(0, -1);
    struct.setFloat64(8, 0.25, true);
    new Int16Array(struct.buffer, 16).set([1, -20, 300, 4000]);
    const out = new Float64Array(4);
    run('by_value', { block: 4 }, out, { struct });
    expect([...out]).toEqual([4001, 280, 280, 4001].map((sum) => sum + 100 - 0.5));
  });

  test('an assertion that holds does nothing', () => {
    expect(() => run('insist', {}, 1)).not.toThrow();
  });
}

describe('optimised', () => testLanguage(fixture));
describe.runIf(hasNvcc)('compiled with -G', () => testLanguage(compileForDebugging));

describe('whole algorithms', () => {
  const run = kernelsOf(() => fixture('algorithms'));
  const sum = (values: number[]) => values.reduce((a, b) => a + b);

  test('a tiled product of matrices', () => {
    const n = 48;
    const [a, b] = [(index: number) => (index % 7) - 3, (index: number) => (index % 11) / 4];
    const product = new Float32Array(n * n);
    const [left, right] = [Float32Array.from(range(n * n, a)), Float32Array.from(range(n * n, b))];
    run('multiply', { grid: [3, 3], block: [16, 16] }, left, right, product, n);
    const dot = (at: number) => sum(range(n, (k) => a(at - (at % n) + k) * b(k * n + (at % n))));
    expect([...product]).toEqual(range(n * n, dot));
  });

  test("CUB's radix sort", () => {
    const keys = Int32Array.from(range(128, (index) => Math.imul(index + 1, 0x9e3779b9)));
    const sorted = keys.toSorted();
    run('sort', { block: 64 }, keys);
    expect(keys).toEqual(sorted);
  });

  test('a reduction by cooperative groups', () => {
    const values = Int32Array.from(range(64));
    run('sum_tiles', { block: 64 }, values);
    expect([...values]).toEqual(range(64, (index) => sum(range(8, (lane) => index - (index % 8) + lane))));
  });

  test('a reduction through volatile memory, without a barrier', () => {
    const values = Int32Array.from(range(64, (index) => index * index));
    const total = sum([...values]);
    run('sum_in_step', { block: 64 }, values);
    expect(values[0]).toBe(total);
  });

  test('the math library, with its slow path for large angles', () => {
    const inputs = [1e-300, 0.5, 3, 12345.678, 1e22];
    const values = Float64Array.from(inputs.flatMap((x) => [x, 0, 0]));
    run('library_functions', { block: inputs.length }, values);
    for (const [index, x] of inputs.entries()) {
      const [sin = 0, log = 0, exp = 0] = values.subarray(3 * index);
      expect(sin / Math.sin(x)).toBeCloseTo(1, 14);
      expect(log / Math.log(x)).toBeCloseTo(1, 14);
      expect(exp).toBeCloseTo(Math.exp(1 / (1 + x)), 5);
    }
  });
});
