// Checks that each package imports only from the rows below its own, and only what its package.json declares.

import { readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join, posix } from 'node:path';
import ts from 'typescript';
import { repositoryFiles, root } from './repository.ts';
import { type Manifest, manifestOf, workspacePackages } from './workspace.ts';

/** From the bottom up. Apps, examples and tooling are above them all. */
const rows = [
  ['@cu/base', '@cu/ptx'],
  ['@cu/driver'],
  ['@cu/sim'],
  ['@cu/context'],
  ['@cu/module', '@cu/test'],
  ['@cu/kernel', '@cu/queue'],
  ['@cu/array'],
  ['@cu/linalg', '@cu/nccl'],
];

const forEveryTest = ['@cu/test', '@cu/testing', ...Object.keys(manifestOf('.').devDependencies ?? {})];

const rowOf = (name: string): number => rows.findIndex((row) => row.includes(name));
const packageOf = (specifier: string): string => specifier.split('/', specifier.startsWith('@') ? 2 : 1).join('/');
const isSourceFile = (path: string): boolean => path.split('/')[2] === 'src' && !path.endsWith('.test.ts');

function importsOf(path: string): string[] {
  const text = readFileSync(join(root, path), 'utf8');
  // Tests of types find any package through the root's tsconfig.
  const checked = isSourceFile(path) ? text : text.replace(/^import type [^;]*;/gm, '');
  return ts
    .preProcessFile(checked, true, true)
    .importedFiles.map(({ fileName }) => fileName)
    .filter((specifier) => !isBuiltin(specifier) && !specifier.startsWith('#'));
}

/** What is wrong with one import of a file, if anything. */
function faultOf(manifest: Manifest, path: string, specifier: string): string | undefined {
  const { folder, name, dependencies, peerDependencies, devDependencies } = manifest;
  const isSource = isSourceFile(path);
  if (specifier.startsWith('.')) {
    const isInside = posix.join(path, '..', specifier).startsWith(`${folder}/`);
    return isSource && !isInside ? 'is outside the package' : undefined;
  }

  const imported = packageOf(specifier);
  const declared = Object.keys({ ...dependencies, ...peerDependencies });
  if (!isSource || folder.startsWith('tooling/')) {
    declared.push(name, ...Object.keys(devDependencies ?? {}), ...forEveryTest);
  }
  if (!declared.includes(imported)) return `is not a dependency in ${folder}/package.json`;
  if (folder.startsWith('examples/') && specifier.endsWith('/internal')) return 'is not for users';
  if (!isSource || !folder.startsWith('packages/') || !imported.startsWith('@cu/')) return undefined;
  if (imported === '@cu/sim' && name !== '@cu/test') return 'is only for apps and tests';
  return rowOf(imported) >= 0 && rowOf(imported) < rowOf(name) ? undefined : `is not in a row below ${name}`;
}

function faultsOf(manifest: Manifest): string[] {
  const { folder, name, dependencies = {} } = manifest;
  if (folder.startsWith('packages/') && rowOf(name) < 0) return [`${name} has no row in check-imports.ts.`];

  const imports = repositoryFiles(folder)
    .filter((path) => /\.[cm]?[jt]s$/.test(path))
    .flatMap((path) => importsOf(path).map((specifier) => ({ path, specifier })));
  const used = new Set(imports.map(({ specifier }) => packageOf(specifier)));
  const unused = manifest.private ? [] : Object.keys(dependencies).filter((dependency) => !used.has(dependency));
  return [
    ...imports.flatMap(({ path, specifier }) => {
      const fault = faultOf(manifest, path, specifier);
      return fault ? `${path}: "${specifier}" ${fault}.` : [];
    }),
    ...unused.map((dependency) => `${folder}/package.json: nothing imports ${dependency}.`),
  ];
}

const faults = workspacePackages().flatMap(faultsOf);
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
