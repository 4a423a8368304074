// Uses this copy of the packages and a second one, whose node_modules folder is the argument.

import { createRequire } from 'node:module';
import { join } from 'node:path';
import * as ours from '@cu/context';
import { CudaError } from '@cu/driver';

// The program's own use of koffi comes first, with names that a binding might want.
const koffi = createRequire(import.meta.resolve('@cu/driver'))('koffi');
koffi.alias('CUdevice', 'int');
koffi.pointer('CUcontext', koffi.opaque());

const require = createRequire(join(process.argv[2], 'index.js'));
const theirs = { ...require('@cu/context'), ...require('@cu/module') };
const add = theirs.Module.fromFile(new URL('../../../module/test/kernels/kernels.ptx', import.meta.url)).kernel('add');

const [first, second] = [ours, theirs].map(({ Device }) => Device.get(0).primaryContext());
const input = first.activate(() => theirs.DeviceBuffer.from(Int32Array.of(1)));
const output = await second.run(async () => ours.DeviceBuffer.alloc(1, 'int32'));
first.dispose();
add.launch({ threads: 1, stream: new ours.Stream({ context: second }) }, output, input, 2, 1);
const [value] = await output.data();
second.dispose();

const error = await input.data().catch((thrown) => thrown);
const areTwo = ours.Device !== theirs.Device;
console.log(
  JSON.stringify({
    areTwo,
    sameId: first.id === second.id,
    value,
    code: error.code,
    isOurError: error instanceof CudaError,
  }),
);
