// What may import what. `npm run check:imports` applies these rules, through tooling/scripts/src/check-imports.ts.

import { existsSync, readdirSync, readFileSync } from 'node:fs';

/** The folders of packages/, from the bottom up. Apps, examples and tooling are above them all. */
const rows = [
  ['base', 'ptx'],
  ['driver'],
  ['sim'],
  ['context'],
  ['module', 'test'],
  ['kernel', 'queue'],
  ['array'],
  ['linalg', 'nccl', 'sparse'],
];

/** The files of public facade classes. Importing only types from one does not make a cycle between folders. */
export const facades = ['packages/array/src/ndarray.ts', 'packages/context/src/context.ts'];

export const maxFilesPerFolder = 25;

const manifestOf = (folder) => ({ folder, ...JSON.parse(readFileSync(`${folder}/package.json`, 'utf8')) });
const workspace = ['packages', 'apps', 'examples', 'tooling']
  .flatMap((parent) => readdirSync(parent).map((name) => `${parent}/${name}`))
  .filter((folder) => existsSync(`${folder}/package.json`))
  .map(manifestOf);
const forEveryTest = ['@cu/module', '@cu/test', '@cu/testing', ...Object.keys(manifestOf('.').devDependencies)];

const testFile = '\\.test\\.ts$';
const sourceOf = (folder) => ({ path: `^${folder}/src/`, pathNot: testFile });
const anySource = sourceOf('[^/]+/[^/]+');
const forbid = (name, comment, from, to) => ({ name, comment, severity: 'error', from, to });

/** Matches the files of the package that is called `name`, in the workspace or from npm. */
export function filesOf(name) {
  const local = workspace.find((manifest) => manifest.name === name);
  return local ? `^${local.folder}/` : `node_modules/${name}/`;
}

function dependencyRules({ folder, name, dependencies, peerDependencies, devDependencies }) {
  const forSource = [name, ...Object.keys({ ...dependencies, ...peerDependencies })];
  const forTests = [...forSource, ...Object.keys({ ...devDependencies }), ...forEveryTest];
  const rule = (from, allowed, kinds) =>
    forbid('undeclared-dependency', `Add it to ${folder}/package.json.`, from, {
      pathNot: allowed.map(filesOf),
      ...kinds,
    });
  // A test may import another package's file by its path, and any package's types through the root's tsconfig.
  const tests = { path: [`^${folder}/(?!src/)`, `^${folder}/.*${testFile}`] };
  return [
    rule(sourceOf(folder), folder.startsWith('tooling/') ? forTests : forSource, { dependencyTypesNot: ['core'] }),
    rule(tests, forTests, { dependencyTypesNot: ['core', 'type-only', 'local'] }),
    rule(tests, forTests, { dependencyTypes: ['aliased'], dependencyTypesNot: ['type-only'] }),
  ];
}

const rowRules = rows.map((row, index) =>
  forbid(
    'not-a-lower-row',
    'A package imports only from the rows below its own.',
    sourceOf(`packages/(${row.join('|')})`),
    {
      path: '^(packages|apps|examples|tooling)/',
      pathNot: ['$1', ...rows.slice(0, index).flat()].map((name) => `^packages/${name}/`),
    },
  ),
);

const options = { doNotFollow: { path: '(^|/)(node_modules|dist)/' }, tsConfig: { fileName: 'tsconfig.json' } };
const enhancedResolveOptions = { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'default'] };

/**
 * Cycles are looked for among run-time imports alone. dependency-cruiser finds one cycle through each import, so one
 * of types could otherwise hide another.
 */
export const atRunTime = {
  forbidden: [forbid('run-time-cycle', 'Move what both need to a file below them.', anySource, { circular: true })],
  options: { ...options, enhancedResolveOptions, tsPreCompilationDeps: false },
};

export default {
  forbidden: [
    ...rowRules,
    ...workspace.flatMap(dependencyRules),
    forbid(
      'package-without-row',
      'Give it a row in .dependency-cruiser.mjs.',
      { path: `^packages/(?!(${rows.flat().join('|')})/)` },
      {},
    ),
    forbid(
      'simulator-in-package',
      'Only apps, tests and @cu/test import the simulator.',
      sourceOf('packages/(?!sim/|test/)[^/]+'),
      {
        path: '^packages/sim/',
      },
    ),
    forbid(
      'internal-in-example',
      'An /internal entry point is not for users.',
      { path: '^examples/' },
      {
        path: '^packages/[^/]+/(src|dist)/internal\\.',
      },
    ),
    forbid('path-outside-package', 'Import another package by its name.', sourceOf('([^/]+/[^/]+)'), {
      pathNot: '^$1/',
      dependencyTypes: ['local'],
      dependencyTypesNot: ['aliased'],
    }),
    forbid(
      'own-entry-point',
      'index.ts and internal.ts only export: import the file itself.',
      sourceOf('(packages/[^/]+)'),
      {
        path: '^$1/src/(index|internal)\\.ts$',
      },
    ),
  ],
  options: { ...options, enhancedResolveOptions, tsPreCompilationDeps: true },
};
