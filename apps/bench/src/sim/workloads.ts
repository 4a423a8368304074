import { fileURLToPath } from 'node:url';
import { array } from '@cu/array';
import { DeviceBuffer } from '@cu/context';
import { range, tile, tileKernel } from '@cu/kernel';
import { Module } from '@cu/module';

/** The same work as a kernel and as a plain loop. */
export interface Workload {
  readonly touchedBytes: number;
  launch(): void;
  loop(): void;
  /** Throws unless the two agree, having run equally often. */
  verify(): void;
}

/** The path of a file in `kernels/`. */
export function kernelPath(name: string): string {
  return fileURLToPath(new URL(`../kernels/${name}`, import.meta.url));
}

/** Small whole numbers, so that every order of rounding gives the same sums. */
function numbers(length: number): Float32Array {
  const values = new Float32Array(length);
  for (let i = 0; i < length; i++) values[i] = (i * 7) % 11;
  return values;
}

function requireEqual(device: DeviceBuffer<'float32'>, host: Float32Array): void {
  if (device.dataSync().some((value, i) => value !== host[i])) throw new Error('The kernel and the loop disagree.');
}

function saxpyLoop(a: number, x: Float32Array, y: Float32Array, n: number): void {
  for (let i = 0; i < n; i++) y[i] = a * (x[i] as number) + (y[i] as number);
}

function matmulLoop(a: Float32Array, b: Float32Array, c: Float32Array, n: number): void {
  for (let row = 0; row < n; row++) {
    for (let column = 0; column < n; column++) {
      let sum = 0;
      for (let k = 0; k < n; k++) sum += (a[row * n + k] as number) * (b[k * n + column] as number);
      c[row * n + column] = sum;
    }
  }
}

function seriesLoop(x: Float32Array, y: Float32Array, k: number): void {
  for (let i = 0; i < x.length; i++) {
    let [before, last] = [k, x[i] as number];
    let total = last;
    for (let term = 0; term < 8; term++) {
      [before, last] = [last, last * k - before];
      total += last * k;
    }
    y[i] = total;
  }
}

/** Eight products, differences and fused multiply-adds on each of `n` elements, in the type that has this name in PTX. */
export function series(type: string, n: number): Workload {
  const kernel = Module.fromFile(kernelPath('halves.ptx')).kernel(`series_${type}`);
  const [x, y] = [numbers(n), numbers(n)];
  const [deviceX, deviceY] = [DeviceBuffer.from(x), DeviceBuffer.from(y)];
  return {
    touchedBytes: 8 * n,
    launch: () => kernel.launch({ grid: n / 512, block: 256 }, deviceX, deviceY, 1),
    loop: () => seriesLoop(x, y, 1),
    verify: () => requireEqual(deviceY, y),
  };
}

/** Each makes its data in the current context. `n` is a length or a side. */
export const workloads = {
  saxpy(n: number): Workload {
    const kernel = Module.fromFile(kernelPath('bench.ptx')).kernel('saxpy');
    const [x, y] = [numbers(n), numbers(n)];
    const [deviceX, deviceY] = [DeviceBuffer.from(x), DeviceBuffer.from(y)];
    return {
      touchedBytes: 8 * n,
      launch: () => kernel.launch({ grid: n / 256, block: 256 }, 2, deviceX, deviceY, n),
      loop: () => saxpyLoop(2, x, y, n),
      verify: () => requireEqual(deviceY, y),
    };
  },

  matmul(n: number): Workload {
    const kernel = Module.fromFile(kernelPath('matmul.ptx')).kernel('matmul');
    const [a, b, c] = [numbers(n * n), numbers(n * n).reverse(), numbers(n * n)];
    const [deviceA, deviceB, deviceC] = [DeviceBuffer.from(a), DeviceBuffer.from(b), DeviceBuffer.from(c)];
    return {
      touchedBytes: 12 * n * n,
      launch: () => kernel.launch({ grid: [n / 16, n / 16], block: [16, 16] }, deviceA, deviceB, deviceC, n),
      loop: () => matmulLoop(a, b, c, n),
      verify: () => requireEqual(deviceC, c),
    };
  },

  /** A tile kernel on the simulated sm_90, so it runs `wgmma` and the copy engine. */
  tileProduct(n: number): Workload {
    const kernel = tileKernel('product', ['float32[][]', 'const float16[][]', 'const float16[][]'], (c, a, b) => {
      tile.forEach([tile.count(c.shape[0], 128), tile.count(c.shape[1], 128)], (i, j) => {
        const sum = tile.variable('float32', [128, 128], 0);
        range(tile.count(a.shape[1], 64), (k) => sum.addProduct(a.load([i, k], [128, 64]), b.load([k, j], [64, 128])));
        c.store([i, j], sum);
      });
    });
    const [a, b, c] = [numbers(n * n), numbers(n * n).reverse(), numbers(n * n)];
    const shape = [n, n];
    const halves = (values: Float32Array) => array(values).reshape(shape).astype('float16');
    const [deviceA, deviceB, deviceC] = [halves(a), halves(b), DeviceBuffer.from(c)];
    return {
      touchedBytes: 8 * n * n,
      launch: () => kernel.launch({ grid: Math.ceil(n / 128) ** 2 }, { buffer: deviceC, shape }, deviceA, deviceB),
      loop: () => matmulLoop(a, b, c, n),
      verify: () => requireEqual(deviceC, c),
    };
  },
};
