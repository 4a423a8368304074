// Compiled and never run. Each line that expects an error fails to compile without one.

import * as cu from '@cu/array';
import { DeviceBuffer } from '@cu/context';
import { kernel } from '@cu/kernel';
import type { Module } from '@cu/module';

declare const module: Module;
const size = { threads: 1 };

const floats: cu.NDArray<'float32'> = cu.array(Float32Array.of(1));
const doubles: cu.NDArray<'float64'> = cu.array([[1, 2]]);
const flags: cu.NDArray<'bool'> = cu.full(2, true);
const longs: cu.NDArray<'int64'> = cu.arange(3n);
const pairs: cu.NDArray<'complex64'> = cu.array([1, { re: 1, im: 2 }], 'complex64');
cu.arange(2, 23, 3, 'int8') satisfies cu.NDArray<'int8'>;
cu.arange(2, 23) satisfies cu.NDArray<'float64'>;
cu.zerosLike(floats).T.slice(0) satisfies cu.NDArray<'float32'>;
cu.wrap(DeviceBuffer.alloc(1, 'uint8'), { dtype: 'bool' }) satisfies cu.NDArray<'bool'>;
cu.NDArray.adopt(pairs.share()).dataSync() satisfies Float32Array;
longs.itemSync() satisfies bigint;
longs.itemSync({ as: 'number' }) satisfies number;
longs.toArraySync({ ndim: 0 }) satisfies bigint;
longs.toArray({ ndim: 2, as: 'number' }) satisfies Promise<number[][]>;
// @ts-expect-error: only "ndim" says how deep the lists are
export const rows: number[][] = floats.toArraySync();
// @ts-expect-error: the type that is wanted does not change the default
cu.zeros(1) satisfies cu.NDArray<'float32'>;
// @ts-expect-error: nor does it here
export const wrong: cu.NDArray<'int8'> = cu.onesLike(floats);
// @ts-expect-error: nor here
export const wrongToo: cu.NDArray<'int8'> = cu.array([1]);

const declared = module.kernel('declared', ['float*', 'const bool*', 'float2*', 'void*']);
declared.launch(size, floats, flags, pairs, pairs);
// @ts-expect-error: another element type
declared.launch(size, doubles, flags, pairs, null);
// @ts-expect-error: complex numbers for floats
declared.launch(size, pairs, flags, pairs, null);

const traced = kernel('traced', ['float32*', 'const bool*'], () => {});
traced.launch(size, floats, flags);
// @ts-expect-error: bools for floats
traced.launch(size, flags, flags);
