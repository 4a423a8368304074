import { runProgram } from '@cu/testing';
import { expect, test } from 'vitest';

const run = (how: string) => runProgram(new URL('programs/printing.mjs', import.meta.url), { args: [how] });

test.for(['context', 'stream', 'event', 'read', 'isDone'])(
  "a kernel's printf comes before the end of a wait: %s",
  async (how) => {
    expect(await run(how)).toMatchObject({ stdout: 'kernel\nhost\n', stderr: '', exitCode: 0 });
  },
);

test.for(['return', 'exit'])('a process that ends without a wait still prints it: %s', async (how) => {
  expect(await run(how)).toMatchObject({ stdout: 'kernel\n', stderr: '', exitCode: 0 });
});
