// Exits a number of milliseconds after it has begun to compile.
//   node exit-while-compiling.mjs MS

import { Module } from '@cu/module';

// The compiler's thread loads its native code even where no compiler is installed.
Module.compile(`__global__ void kernel${process.pid}() {}`, { cache: false }).catch(() => {});
setTimeout(() => process.exit(), Number(process.argv[2]));
