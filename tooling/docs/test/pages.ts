import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The root of the checkout. */
export const root = fileURLToPath(new URL('../../..', import.meta.url));

/** A fenced block of a Markdown page. */
export interface Block {
  readonly line: number;
  readonly language: string;
  /** The name of the file that the block is, if it is one. */
  readonly title?: string;
  readonly code: string;
}

const fenced = /^([ \t]*)(`{3,}|~{3,})[ \t]*(\w*)(.*)\n([\s\S]*?)^[ \t]*\2[ \t]*$/gm;
const shortNames: Record<string, string> = { javascript: 'js', mjs: 'js', typescript: 'ts' };

/** The fenced blocks of a page, also those that are indented in a list. */
export function blocksOf(markdown: string): Block[] {
  return [...markdown.matchAll(fenced)].map(({ index, 1: indent, 3: language, 4: attributes, 5: code }) => ({
    line: markdown.slice(0, index).split('\n').length,
    language: shortNames[language] ?? language,
    title: /\btitle="([^"]+)"/.exec(attributes)?.[1],
    code: code.replace(new RegExp(`^${indent}`, 'gm'), ''),
  }));
}

/** Whether a block is a program to run, rather than a file for one, a command or some output. */
export function isExample({ language, title }: Block): boolean {
  return !title && (language === 'js' || language === 'ts');
}

/** Every page whose examples must run. It does not ask git, which the GPU bundle lacks. */
export function readPages(): { path: string; blocks: Block[] }[] {
  const paths = [
    'README.md',
    ...readdirSync(join(root, 'docs')).map((name) => `docs/${name}`),
    ...readdirSync(join(root, 'packages')).map((name) => `packages/${name}/README.md`),
  ];
  return paths
    .filter((path) => path.endsWith('.md') && existsSync(join(root, path)))
    .map((path) => ({ path, blocks: blocksOf(readFileSync(join(root, path), 'utf8')) }));
}
