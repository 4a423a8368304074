// Ends with work still queued, in the way that the argument names.

import { backend } from '@cu/driver';
import { Rig } from '../rig.mjs';

const rig = new Rig(backend());
const [pointer, flag] = [rig.ints([1]), rig.ints(1)];
const overrun = (stream) => rig.launch('store', { stream, block: 2 }, pointer, 2);

const ways = {
  clean() {
    const host = rig.pinned(1);
    rig.launch('store', {}, host.pointer, 5);
    process.on('exit', () => console.log(host[0], ...rig.read(pointer)));
  },
  finding: overrun,
  findingAndCode() {
    overrun();
    process.exit(3);
  },
  fault: () => rig.launch('trap', {}),
  endless() {
    rig.launch('await_flag', { stream: rig.stream(1) }, flag);
    const stream = rig.stream(1);
    for (let i = 0; i < 2000; i++) rig.launch('nothing', { stream });
    overrun(stream);
  },
};
ways[process.argv[2]]();
