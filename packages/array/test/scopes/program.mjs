// A program is a tree of statements of JavaScript, so what a failure prints is the very text that was run.

/**
 * @typedef {object} Statement
 * @property {string} text A whole statement, or the line that opens a block.
 * @property {string[]} [defines] The variables that it assigns.
 * @property {string[]} [simpler] Texts that may take its place while shrinking, the simplest first.
 * @property {Statement[]} [body] What a block holds.
 * @property {string[]} [returns] The variables that a block returns.
 * @property {string} [close] The text that closes a block.
 * @property {boolean} [canUnwrap] Whether a block's body may take the block's place.
 */

/** The variables in some source: `v1` is an array, `b1` a buffer, `g1` a graph and `p1` a range of raw memory. */
export function variablesIn(source) {
  return [...new Set(source.match(/\b[vbgp]\d+\b/g))];
}

/** All the statements of a tree, each before those that it holds. */
export function flatten(statements) {
  return statements.flatMap((statement) => [statement, ...flatten(statement.body ?? [])]);
}

/** The source of a program: the body of an async function whose variables are declared around it. */
export function print(statements) {
  return statements.flatMap(linesOf).join('\n');
}

function linesOf({ text, body, returns = [], close }) {
  if (!body) return [text];
  if (close === undefined) return [text, ...body.flatMap(linesOf)];
  const inner = [...body.flatMap(linesOf), ...(returns.length > 0 ? [`return [${returns.join(', ')}];`] : [])];
  return [text, ...inner.map((line) => `  ${line}`), ...close.split('\n')];
}
