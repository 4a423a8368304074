// Builds the guides and the reference into one searchable site, in site/. Any warning of TypeDoc's, such as a broken link, fails it.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readCommandLine } from '@cu/command-line';
import type MarkdownIt from 'markdown-it';
import type Token from 'markdown-it/lib/token.mjs';
import { Application, Converter, normalizePath, ReferenceType, ReflectionKind } from 'typedoc';
import { publicEntries, root } from './repository.ts';

readCommandLine(`Usage: npm run site

Builds the guides and the API reference into one searchable site.`);

const index = join(root, 'docs/README.md');

/** The titles of the pages that the index links to, in its order, by their paths. */
const guides = new Map(
  [...readFileSync(index, 'utf8').matchAll(/\]\(([\w./-]+\.md)\)/g)].map(([, link = '']) => {
    const path = join(root, 'docs', link);
    return [path, /^# (.*)/.exec(readFileSync(path, 'utf8'))?.[1]?.replaceAll('`', '')];
  }),
);

/** The name that users import, by the path of its source. `@cu/base` has no public API. */
const specifiers = new Map(
  publicEntries()
    .filter(({ specifier }) => specifier !== '@cu/base')
    .map(({ specifier, types }) => [join(root, types.replace(/dist(.*)\.d\.ts$/, 'src$1.ts')), specifier]),
);

/** The pages are written for GitHub, where code in a heading is part of its anchor, and a link can lead to a folder. */
function adaptFromGitHub(blocks: Token[]): void {
  for (const [position, { children }] of blocks.entries()) {
    const isHeading = blocks[position - 1]?.type === 'heading_open';
    let isFolderLink = false;
    for (const token of children ?? []) {
      if (isHeading && token.type === 'code_inline') token.type = 'text';
      if (token.type === 'link_open') isFolderLink = /^(\.\.\/)?media\/[^.]*$/.test(token.attrGet('href') ?? '');
      if (token.tag === 'a') token.hidden = isFolderLink;
    }
  }
}

const app = await Application.bootstrap({
  name: 'cu',
  entryPoints: [...specifiers.keys()],
  projectDocuments: [...guides.keys()],
  readme: index,
  tsconfig: join(root, 'tsconfig.json'),
  skipErrorChecking: true, // `npm run typecheck` does that
  excludeInternal: true,
  excludeExternals: true,
  disableSources: true,
  headings: { readme: false },
  groupOrder: ['Documents', 'Modules', 'Classes', 'Functions', 'Variables', '*'],
  kindSortOrder: ['Document', 'Module', 'Class', 'Function', 'Variable'],
  sortEntryPoints: false,
  searchInComments: true,
  searchInDocuments: true,
  useFirstParagraphOfCommentAsSummary: true,
  navigation: { includeFolders: false },
  validation: { notExported: false, invalidPath: false }, // the tests check paths, which may be folders
  highlightLanguages: ['js', 'ts', 'sh', 'json', 'diff'],
  markdownItLoader: (parser: MarkdownIt) => parser.core.ruler.push('github', ({ tokens }) => adaptFromGitHub(tokens)),
  logLevel: 'Warn',
});

// TypeDoc would name guides and packages by their files.
app.converter.on(Converter.EVENT_RESOLVE_BEGIN, ({ project }) => {
  for (const [path, name] of [...guides, ...specifiers]) {
    const page = project.files.resolve(project.files.registerAbsolute(normalizePath(path)).target, project);
    if (typeof page === 'object' && name) page.name = name;
  }
});

// Members whose keys are the packages' own symbols are not for users.
app.converter.on(Converter.EVENT_RESOLVE_BEGIN, ({ project }) => {
  for (const member of project.getReflectionsByKind(ReflectionKind.SomeMember)) {
    if (/^\[(?!dispose\])/.test(member.name)) project.removeReflection(member);
  }
});

// The compiler forgets the name `DType` in a constraint, which would then take a line for each dtype.
app.converter.on(Converter.EVENT_CREATE_TYPE_PARAMETER, ({ project }, parameter) => {
  const members = parameter.type?.type === 'union' ? parameter.type.types.map(String) : [];
  if (members.includes('"bool"') && members.includes('"complex128"')) {
    parameter.type = ReferenceType.createBrokenReference('DType', project, undefined);
  }
});

const project = await app.convert();
if (project) {
  app.validate(project);
  await app.generateDocs(project, join(root, 'site'));
}
if (app.logger.hasErrors() || app.logger.hasWarnings()) process.exit(1);
console.log('The manual is in site/index.html.');
