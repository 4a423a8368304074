import { spawnSync } from 'node:child_process';
import { dirname } from 'node:path';
import { compiler } from '../tools.ts';
import type { Claim } from './claims.ts';
import type { Header } from './headers.ts';

/** Has the C compiler judge `claims`, and says what each false one was about. `defines` come before the header. */
export function falseClaims(header: Header, claims: readonly Claim[], defines: readonly string[] = []): string[] {
  if (claims.length === 0) throw new Error('There is nothing to compare with the header.');
  const source = [
    '#include <stddef.h>',
    '#include <stdint.h>',
    '#define QUOTED(name) #name',
    '#define EXPANDED(name) QUOTED(name)',
    ...claims.flatMap(({ holds, unmapped }, index) => [
      unmapped ? `#undef ${unmapped}` : '',
      `#line 1 "claim-${index}"`,
      `_Static_assert(${holds}, "");`,
    ]),
  ].join('\n');
  const flags = ['-fsyntax-only', '-w', '-std=gnu11', ...defines.map((name) => `-D${name}`), '-include', header.path];
  const folders = [dirname(header.path), header.includes ?? []].flat().map((folder) => `-I${folder}`);
  const { status, stderr } = spawnSync(compiler, [...flags, ...folders, '-xc', '-'], {
    input: source,
    encoding: 'utf8',
  });
  if (status === 0) return [];

  const blamed = new Set([...stderr.matchAll(/^claim-(\d+):/gm)].map(([, index]) => Number(index)));
  if (blamed.size === 0) throw new Error(`${header.path} does not compile:\n${stderr}`);
  return claims.filter((_, index) => blamed.has(index)).map(({ about }) => about);
}
