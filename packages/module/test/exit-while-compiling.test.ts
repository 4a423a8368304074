import { runProgram, thorough } from '@cu/testing';
import { expect, test } from 'vitest';

const program = new URL('programs/exit-while-compiling.mjs', import.meta.url);

test("a process can exit while a compiler's thread starts", async () => {
  for (let ms = 30; ms <= 100; ms += thorough ? 3 : 20) {
    expect(await runProgram(program, { args: [String(ms)] })).toMatchObject({ exitCode: 0, signal: null, stderr: '' });
  }
});
