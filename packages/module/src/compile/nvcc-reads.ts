// nvcc is asked which files it read, and the host's preprocessor where it looked.

import { existsSync, readFileSync } from 'node:fs';
import { delimiter, isAbsolute, join, sep } from 'node:path';
import { environment } from '@cu/base';
import { attempt } from '../io/files.ts';
import { decodeText } from '../io/text.ts';
import type { Reads } from './compiler.ts';

const isWindows = process.platform === 'win32';
const ruleFile = 'reads.d';
const searchList = /^#include "\.\.\." search starts here:\n([\s\S]*?)^End of search list\.\n/gm;
const ignoredFolder = /^ignoring (?:nonexistent|duplicate) directory "(.*)"\n(?: {2}as it is a .*\n)?/gm;

/** The flags that make nvcc report them. Microsoft's preprocessor has none for its folders, which are those of `INCLUDE`. */
export const reportingFlags = ['-MD', '-MF', ruleFile, ...(isWindows ? [] : ['-Xcompiler=-Xpreprocessor,-v'])];

/** A log without what `reportingFlags` add to it. */
export function withoutSearchList(printed: string): string {
  return printed
    .replace(searchList, '')
    .replace(ignoredFolder, '')
    .replace(/^clang -cc1 version .*\n/gm, '');
}

/** What a run in `folder` has read outside it. There, `include-0` was a link to the first of `includePaths`. */
export function readsOf(folder: string, printed: string, includePaths: readonly string[]): Reads | undefined {
  const rule = attempt(() => decodeText(readFileSync(join(folder, ruleFile))));
  if (rule === undefined) return undefined;
  const realPath = (path: string): string[] => {
    const [, index, rest = ''] = /^include-(\d+)([\\/].*)?$/.exec(path) ?? [];
    if (index) return [`${includePaths[Number(index)]}${rest}`];
    return isAbsolute(path) && !path.startsWith(folder + sep) ? [path] : [];
  };
  const outside = (paths: string[]): string[] => [...new Set(paths.flatMap((path) => realPath(path.trim())))];

  const listed = Array.from(printed.matchAll(searchList), ([, lines = '']) => lines.split('\n')).flat();
  const ignored = Array.from(printed.matchAll(ignoredFolder), ([, path = '']) => path).filter(
    (path) => !existsSync(path),
  );
  const searched = isWindows ? [...includePaths, ...(environment().INCLUDE ?? '').split(delimiter)] : listed;
  // The rule is make's: a target, a colon, and a file on each line.
  const files = rule
    .slice(rule.indexOf(' : ') + 3)
    .split('\n')
    .map((line) => line.replace(/\\\s*$/, '').replaceAll('\\ ', ' '));
  return { folders: outside([...ignored, ...searched]), files: outside(files) };
}
