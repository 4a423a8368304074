// Stores to a surface of two ints at the x that the argument gives, and prints what becomes of it.

import '@cu/context/autoinit';
import { CudaArray, Surface } from '@cu/context';
import { Module } from '@cu/module';

const array = CudaArray.alloc({ width: 2, height: 1 }, 'int32');
const kernel = Module.fromFile(new URL('../kernels/textures.ptx', import.meta.url)).kernel('store_or_trap');
kernel.launch({ grid: 1, block: 1 }, new Surface(array), Number(process.argv[2]), 0);
console.log(await array.data().catch(({ code }) => code));
