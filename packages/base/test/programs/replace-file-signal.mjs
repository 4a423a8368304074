// Gets a signal that it has a listener for, in the middle of replacing a file.

import { once } from 'node:events';
import { replaceFile } from '@cu/base';

const signalled = once(process, 'SIGTERM');
// Waiting for a signal does not keep a process alive.
const timer = setInterval(() => {}, 1000);
async function* chunks() {
  process.kill(process.pid, 'SIGTERM');
  await signalled;
  yield Buffer.from('new');
}
await replaceFile(process.argv[2], chunks());
clearInterval(timer);
