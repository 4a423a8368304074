// Installs the packages as a user would, into a copy of tooling/install/project outside the checkout, and runs its programs.
// Its arguments choose among the ways of installing. It needs the npm registry.

import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { readCommandLine, refuse } from '@cu/command-line';
import { manifestOf, publicEntries, repositoryFiles, root, scratchFolder } from './repository.ts';

const usage = `Usage: npm run check:install -- [tarballs] [git]

Installs the packages into a project outside the checkout, in these ways or in both, and runs it.`;
const { positionals: chosen } = readCommandLine(usage, { allowPositionals: true });

interface Way {
  /** What the names in imports start with. */
  readonly prefix: string;
  /** Fills an empty folder with what there is to install, and returns that as arguments of `npm install`. */
  offer(folder: string): string[];
}

const ways: Record<string, Way> = {
  tarballs: {
    prefix: '@cu/',
    offer(folder) {
      run(root, 'npm', 'run', '-s', 'packages', '--', 'pack', '--pack-destination', folder);
      return fs.readdirSync(folder).map((name) => join(folder, name));
    },
  },
  git: {
    prefix: 'cu/',
    // A repository of its own has the changes that are not committed yet.
    offer(folder) {
      const paths = repositoryFiles().filter((path) => fs.existsSync(join(root, path)));
      for (const path of paths) fs.cpSync(join(root, path), join(folder, path));
      run(folder, 'git', 'init', '--quiet');
      run(folder, 'git', 'add', '--all');
      run(folder, 'git', '-c', 'user.name=check', '-c', 'user.email=', 'commit', '--no-gpg-sign', '--message=Copy');
      return [`git+${pathToFileURL(folder)}`];
    },
  },
};

/** `npm run` leaves settings in the environment that would reach the project's own npm. */
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_(local_prefix|loglevel))/.test(name)),
);

function run(cwd: string, file: string, ...args: string[]): void {
  try {
    execFileSync(file, args, { cwd, env: { ...env, CU_SIM_DEVICES: '2', NO_COLOR: '1' }, stdio: 'pipe' });
  } catch (error) {
    const { message, stdout } = error as Error & { stdout?: Buffer };
    console.error(`${message}\n${stdout ?? ''}`);
    process.exit(1);
  }
}

function writeProject(project: string, prefix: string): void {
  const write = (name: string, text: string) => fs.writeFileSync(join(project, name), text.replaceAll('@cu/', prefix));
  const template = join(root, 'tooling/install/project');
  for (const name of fs.readdirSync(template)) write(name, fs.readFileSync(join(template, name), 'utf8'));
  fs.copyFileSync(join(root, 'docs/examples/add_six.ptx'), join(project, 'add_six.ptx'));
  write('package.json', '{ "private": true, "type": "module" }');

  const specifiers = publicEntries().map(({ specifier }) => specifier);
  write('entries.ts', specifiers.map((specifier, i) => `export * as entry${i} from '${specifier}';`).join('\n'));
  // The simulator must be chosen before `autoinit`, and vitest can only be imported by its own runner.
  const loadable = ['@cu/sim/register', ...specifiers.filter((specifier) => !specifier.endsWith('/vitest'))];
  write('entries.cjs', loadable.map((specifier) => `require('${specifier}');`).join('\n'));
}

function check(name: string, { prefix, offer }: Way): void {
  const [offered, project] = ['offered', 'project'].map((part) => join(folder, name, part)) as [string, string];
  for (const part of [offered, project]) fs.mkdirSync(part, { recursive: true });
  writeProject(project, prefix);

  const versions = manifestOf('.').devDependencies ?? {};
  const tools = ['vitest', 'typescript', '@types/node', 'esbuild'].map((tool) => `${tool}@${versions[tool]}`);
  const bundling = ['--bundle', '--platform=node', '--external:koffi'];
  const steps: Record<string, [string, ...string[]]> = {
    installs: ['npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...offer(offered), ...tools],
    'runs from ESM': ['node', '--import', `${prefix}sim/register`, 'main.mjs'],
    'runs from CommonJS': ['node', 'main.cjs'],
    bundles: ['node_modules/.bin/esbuild', 'main.cjs', '--outfile=out/main.cjs', ...bundling],
    'runs as a bundle': ['node', 'out/main.cjs'],
    'every entry point can be required': ['node', 'entries.cjs'],
    'runs under vitest': ['node_modules/.bin/vitest', 'run'],
    'the command runs': ['node_modules/.bin/cu', 'inspect', 'add_six.ptx'],
    'the types hold': ['node_modules/.bin/tsc'],
  };
  for (const [claim, command] of Object.entries(steps)) {
    run(project, ...command);
    console.log(`${name}: ${claim}`);
  }
}

const folder = scratchFolder('install');

for (const name of chosen.length > 0 ? chosen : Object.keys(ways)) {
  const way = ways[name];
  if (!way) refuse(`There is no way to install called "${name}".`, usage);
  check(name, way);
}
