// A compiler's time grows much faster than the depth of the branches that it is given, so that ten thousand of them, each
// inside the last, take it many minutes. Such source is refused before it starts.

import { cudaError } from '@cu/base';
import type { SourceText } from './sources.ts';

const maxDepth = 4096;
const tokens = /\/\/.*|\/\*[\s\S]*?\*\/|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'(?:\\.|[^'\\\n])'|#[ \t]*\w+|\w+|\S/g;
const branches = new Set(['if', 'for', 'while', 'switch', '?']);

/** Throws if branches and loops are nested past the limit. Each `else if` is inside the `if` before it. */
export function checkNesting({ name, text }: SourceText): void {
  /** The depth at each bracket that is open. */
  const opened: number[] = [];
  let depth = 0;
  let hasEnded = false;
  for (const { 0: token, index } of text.matchAll(tokens)) {
    if (/^\/[/*]/.test(token)) continue;
    if (hasEnded && token !== 'else') depth = opened.at(-1) ?? 0;
    hasEnded = token === ';' || token === '}' || token === ',' || token.startsWith('#');
    if (token === '{' || token === '(') opened.push(depth);
    else if (token === '}' || token === ')') depth = opened.pop() ?? 0;
    else if (branches.has(token) && ++depth > maxDepth) {
      throw cudaError(
        'CU_COMPILE_FAILED',
        `${name}(${text.slice(0, index).split('\n').length}): branches and loops are nested past the limit of ${maxDepth} levels.`,
        'Each "else if" is a level. Write a switch, a table or a loop.',
      );
    }
  }
}
