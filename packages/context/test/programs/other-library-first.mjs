// Binds a native library through the same koffi, under names that a CUDA binding might want, before any of ours is used.

import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);
const koffi = createRequire(require.resolve('@cu/driver'))('koffi');
koffi.struct('CUipcMemHandle', { other: 'int' });
koffi.opaque('CUcontext');
const strlen = koffi.load(process.platform === 'win32' ? 'msvcrt.dll' : null).func('size_t strlen(const char *)');

const { Device, DeviceBuffer } = await import('@cu/context');
const { Module } = await import('@cu/module');

const context = Device.get(0).primaryContext();
const buffer = DeviceBuffer.from(Int32Array.of(40), { context });
const add = Module.fromFile(new URL('../../../module/test/kernels/kernels.ptx', import.meta.url)).kernel('add');
add.launch({ threads: 1 }, buffer, buffer, 2, 1);
console.log(`${buffer.dataSync()[0]} ${strlen('hello')}`);
