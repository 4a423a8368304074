// Replaces a file with some copies of "new ", as another user if one is given, and prints the code of any error.

import { replaceFile } from '@cu/base';

const [path, count, how, user] = process.argv.slice(2);
const bytes = Buffer.from('new '.repeat(Number(count)));
// The other user may be unable to read the libraries, so they are loaded first.
await replaceFile(`${path}.first`, []);
if (user) {
  process.setgid(Number(user));
  process.setuid(Number(user));
}
try {
  await (how === 'sync' ? replaceFile.sync(path, bytes) : replaceFile(path, [bytes]));
} catch ({ code }) {
  console.log(code);
}
