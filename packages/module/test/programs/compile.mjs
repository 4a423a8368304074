// Compiles one kernel with the options in its argument, and prints the kernel's name or the error as JSON.

import { Module } from '@cu/module';

try {
  const module = await Module.compile('extern "C" __global__ void nothing() {}', JSON.parse(process.argv[2]));
  console.log(JSON.stringify({ kernel: module.kernel('nothing').name }));
} catch ({ code, message }) {
  console.log(JSON.stringify({ code, message }));
}
