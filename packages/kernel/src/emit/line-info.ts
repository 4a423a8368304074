// PTX's `.loc` and `.file`, by which the simulator, compute-sanitizer and Nsight name a line of the user's source.

import { callSite, singleton } from '@cu/base';

/** A place in the user's source. */
export interface SourcePosition {
  readonly path: string;
  readonly line: number;
  readonly column: number;
}

/** Each frame that is walked costs time, and most instructions are only a few calls from the user's code. */
const depths = [10, 100];

/** The paths that traces on this thread have numbered. A trace can be spliced into another, so they share the numbers. */
const paths = singleton('sourcePaths', (): string[] => []);

/** Until a module numbers its files, a `#` marks the thread's number. */
const locLine = /^ {2}\.loc #(\d+) .*\n/gm;

/** The user's call that is under way, through any source map that stack traces would go through. */
export function currentPosition(): SourcePosition | undefined {
  const site = depths.reduce((found: string | undefined, depth) => found ?? callSite(depth), undefined);
  const [, path, line, column] = /^(.+):(\d+):(\d+)$/.exec(site ?? '') ?? [];
  return path === undefined ? undefined : { path, line: Number(line), column: Number(column) };
}

/** The line that gives the instructions after it this position. */
export function locOf({ path, line, column }: SourcePosition): string {
  if (!paths.includes(path)) paths.push(path);
  return `.loc #${paths.indexOf(path)} ${line} ${column}`;
}

/** The `path:line:column` in a line from `locOf`, or nothing for any other line. */
export function siteIn(text: string): string | undefined {
  const [, file, line, column] = /^\.loc #(\d+) (\d+) (\d+)$/.exec(text) ?? [];
  return file && `${paths[Number(file)]}:${line}:${column}`;
}

/** Statements without their positions: the same code is the same text, wherever it was traced from. */
export function withoutLineInfo(statements: string): string {
  return statements.replace(locLine, '');
}

/** The source files of one module. Its PTX does not depend on what else has been traced, so the driver's cache finds it. */
export class SourceFiles {
  readonly #paths: string[] = [];

  /** Statements with their files numbered for this module, and without the positions that change nothing. */
  adopt(statements: string): string {
    let last: string | undefined;
    return statements.replace(locLine, (line, number) => {
      if (line === last) return '';
      last = line;
      const path = paths[Number(number)] as string;
      if (!this.#paths.includes(path)) this.#paths.push(path);
      return line.replace(`#${number}`, String(this.#paths.indexOf(path) + 1));
    });
  }

  /** What declares those that have been adopted. */
  get directives(): string[] {
    return this.#paths.map((path, index) => `.file ${index + 1} "${escaped(path)}"`);
  }
}

/** PTX is ASCII, and ptxas ends a string even at an escaped quote. Other bytes are in octal, as nvcc writes them. */
function escaped(path: string): string {
  const bytes = Buffer.from(process.platform === 'win32' ? path.replaceAll('\\', '/') : path).toString('latin1');
  return bytes.replace(/[^ -~]|["\\]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`);
}
