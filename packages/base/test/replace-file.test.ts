import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { replaceFile } from '@cu/base';
import { describe, expect, onTestFinished, test } from 'vitest';

const program = fileURLToPath(new URL('programs/replace-file.mjs', import.meta.url));
const isRoot = process.getuid?.() === 0;

function oldFile(name = 'data'): string {
  const folder = fs.mkdtempSync(join(tmpdir(), 'cu-replace-'));
  onTestFinished(() => fs.rmSync(folder, { recursive: true }));
  fs.chmodSync(folder, 0o777);
  fs.writeFileSync(join(folder, name), 'old old ');
  return join(folder, name);
}

const filesBeside = (path: string): string[] =>
  fs.readdirSync(join(path, '..')).filter((name) => !name.endsWith('.first'));

describe.skipIf(process.platform === 'win32').for(['async', 'sync'])('replacing a file, %s', (how) => {
  test.runIf(isRoot).for([
    ['root', 3, ''],
    ['another user, with more bytes', 3, '5678'],
    ['another user, with fewer bytes', 1, '5678'],
  ] as const)('keeps its owner, group and permissions when done by %s', ([, count, user]) => {
    const path = oldFile();
    fs.chownSync(path, 1234, 4321);
    fs.chmodSync(path, 0o666);
    execFileSync(process.execPath, [program, path, String(count), how, user]);

    expect(fs.statSync(path)).toMatchObject({ uid: 1234, gid: 4321, mode: 0o100666 });
    expect([fs.readFileSync(path, 'utf8'), filesBeside(path)]).toEqual(['new '.repeat(count), ['data']]);
  });

  test('leaves the old one when there is room for only part of the new', () => {
    const path = oldFile();
    const args = ['-c', 'ulimit -f 1; exec "$@"', 'sh', process.execPath, program, path, '10000', how];

    expect(execFileSync('sh', args, { encoding: 'utf8' })).toBe('EFBIG\n');
    expect([fs.readFileSync(path, 'utf8'), filesBeside(path)]).toEqual(['old old ', ['data']]);
  });
});

test('a file with the longest name that there can be is replaced', async () => {
  const path = oldFile('n'.repeat(255));
  await replaceFile(path, [Buffer.from('new')]);
  expect([fs.readFileSync(path, 'utf8'), filesBeside(path).length]).toEqual(['new', 1]);
});

test.skipIf(process.platform === 'win32')('a signal that the program handles does not end a write', () => {
  const path = oldFile();
  execFileSync(process.execPath, [join(program, '../replace-file-signal.mjs'), path]);
  expect(fs.readFileSync(path, 'utf8')).toBe('new');
});
