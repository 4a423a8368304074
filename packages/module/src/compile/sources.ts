// NVRTC does not say which files it read. So the headers are found here and handed to the compiler as text: the cache's
// key is then made of exactly what was compiled, and a header may be saved in any way that a source may.

import { realpathSync, statSync } from 'node:fs';
import { dirname, join, posix, resolve } from 'node:path';
import { cudaError } from '@cu/driver/internal';
import { decode, normalize, readCode } from '../ptx-text.ts';
import type { Settings } from './options.ts';

/** A source or a header. */
export interface SourceText {
  /** What messages call it. */
  readonly name: string;
  readonly text: string;
  /** The folder that it lies in, if it is a file. */
  readonly folder?: string;
}

/** A source with all its headers. */
export interface Sources {
  /** The source and then the headers, by the names under which the compiler gets them and they include each other. */
  readonly files: ReadonlyMap<string, SourceText>;
  /** Where the compiler looks for the headers that are not among `files`. */
  readonly includePaths: readonly string[];
  /** False if a macro names a header, so that only the compiler can tell which. */
  readonly isComplete: boolean;
}

/** The source's name among `files`. */
export const mainFile = 'cu-main.cu';

const gap = String.raw`(?:[ \t]|\\\n|/\*[^\n]*?\*/)*`;
const include = new RegExp(
  String.raw`(^${gap}#${gap}include(_next)?\b${gap}|\b__has_include${gap}\(${gap})("[^"\n]+"|<[^>\n]+>|\w+)`,
  'gm',
);

/** Whether a path is that of CUDA C++. */
export function isSource(path: string): boolean {
  return /\.cu$/i.test(path);
}

/** Reads a file of CUDA C++. */
export function readSource(path: string): SourceText {
  return { name: path, text: decode(path, readCode(path)), folder: dirname(resolve(path)) };
}

/** Whether a folder has NVIDIA's own headers, which count as part of the compiler. */
export function isToolkitFolder(folder: string): boolean {
  return isFile(join(folder, 'cuda_fp16.h'));
}

/** Finds every header that a source may include, also under an `#if` that is false. */
export function gather(source: SourceText, { headers, includePaths }: Settings): Sources {
  const searched = includePaths.filter((folder) => !isToolkitFolder(folder));
  const files = new Map<string, SourceText>([[mainFile, source]]);
  for (const [name, text] of headers) files.set(name, { name, text });
  const namesByPath = new Map<string, string>();
  const foldersOfMacroIncludes: string[] = [];
  let isComplete = true;

  function find(name: string, isQuoted: boolean, from: SourceText): string | undefined {
    const sibling = isQuoted && headers.has(from.name) ? posix.join(posix.dirname(from.name), name) : name;
    const given = [sibling, posix.normalize(name)].find((candidate) => headers.has(candidate));
    if (given) return given;

    const folders = isQuoted && from.folder ? [from.folder, ...searched] : searched;
    const path = (resolve(name) === name ? [name] : folders.map((folder) => resolve(folder, name))).find(isFile);
    if (!path) return undefined;
    const real = realpathSync.native(path);
    if (!namesByPath.has(real)) {
      const staged = `cu-header-${namesByPath.size}.h`;
      namesByPath.set(real, staged);
      files.set(staged, readSource(path));
    }
    return namesByPath.get(real);
  }

  // The loop also visits the files that it adds.
  for (const [staged, file] of files) {
    const text = normalize(file.text).replace(include, (whole, directive: string, next: unknown, operand: string) => {
      if (next || /^\w/.test(operand)) {
        isComplete = false;
        if (file.folder) foldersOfMacroIncludes.push(file.folder);
        return whole;
      }
      const found = find(operand.slice(1, -1), operand.startsWith('"'), file);
      return found ? `${directive}"${found}"` : whole;
    });
    if (text.includes('\0')) {
      throw cudaError('CU_COMPILE_FAILED', `${file.name} has a NUL character, so it is not the text of CUDA C++.`);
    }
    files.set(staged, { ...file, text });
  }
  return { files, includePaths: [...new Set([...foldersOfMacroIncludes, ...includePaths])], isComplete };
}

/** The texts for the compiler, each under its true name. The source comes between the macros and `epilogue`. */
export function stage({ files }: Sources, { defines }: Settings, epilogue = ''): Map<string, string> {
  const marked = ({ name, text }: SourceText): string =>
    `#line 1 "${name.replace(/["\\]/g, '\\$&').replace(/\p{Cc}/gu, ' ')}"\n${text}\n\n`;
  const macros = marked({ name: 'defines', text: defines.map((define) => `#define ${define.join(' ')}`).join('\n') });
  return new Map(
    Array.from(files, ([staged, file]) => [
      staged,
      staged === mainFile ? macros + marked(file) + epilogue : marked(file),
    ]),
  );
}

/** Whether there is a file at `path` that can be reached. */
export function isFile(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    return false;
  }
}
