// Remakes the PTX that is checked in beside each .cu file, or beside those that are named.
// A first line `// nvcc: FLAGS` adds flags.

import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { buildsOf, writeArchive } from './ptx-archive.ts';
import { repositoryFiles, root } from './repository.ts';

/** The newest PTX that a CUDA 12.0 driver takes. nvcc stamps its own version, whatever the code needs. */
const portableVersion = '.version 8.0';

function build(source: string): void {
  const flags = /^\/\/ nvcc: (.*)/.exec(readFileSync(source, 'utf8'))?.[1]?.split(/\s+/) ?? [];
  const target = source.replace(/\.cu$/, '.ptx');
  execFileSync('nvcc', ['-ptx', ...flags, basename(source), '-o', target], { cwd: dirname(source), stdio: 'inherit' });

  const compiled = readFileSync(target, 'utf8').replaceAll(`${dirname(source)}/`, '');
  const save = (ptx: string): void =>
    writeFileSync(target, `// Generated from ${basename(source)} by \`npm run build:ptx\`. Do not edit.\n${ptx}`);
  save(compiled.replace(/^\.version .*/m, portableVersion));
  if (assembles(target, /^\.target (\w+)/m.exec(compiled)?.[1])) return;
  save(compiled);
  console.warn(`${target} keeps nvcc's PTX version, so a CUDA 12.0 driver will refuse it.`);
}

function assembles(ptx: string, architecture = 'sm_75'): boolean {
  try {
    execFileSync('ptxas', [`-arch=${architecture}`, '-O0', '-c', ptx, '-o', '/dev/null'], { stdio: 'ignore' });
    return true;
  } catch {
    return false;
  }
}

const named = process.argv.slice(2).map((path) => resolve(path));
for (const source of named.length > 0 ? named : repositoryFiles('*.cu').map((path) => join(root, path))) {
  const builds = buildsOf(source);
  if (builds) writeArchive(source, builds);
  else build(source);
}
