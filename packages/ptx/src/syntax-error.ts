/** How much of a long line is shown on each side of the error. */
const EXCERPT_REACH = 60;

/** Text that is not PTX. The message gives the place, and shows the line with a caret under it. */
export class PtxSyntaxError extends SyntaxError {
  override readonly name = 'PtxSyntaxError';
  readonly code = 'CU_PTX_SYNTAX';
  /** Counted from 1. */
  readonly line: number;
  /** Counted from 1, in UTF-16 code units. */
  readonly column: number;

  constructor(problem: string, text: string, line: number, offset: number) {
    const start = offset === 0 ? 0 : text.lastIndexOf('\n', offset - 1) + 1;
    const column = offset - start + 1;
    const before = text.slice(Math.max(start, offset - EXCERPT_REACH), offset);
    const [after] = text.slice(offset, offset + EXCERPT_REACH).split(/\r?\n/);
    const excerpt = `${before}${after}`.replace(/\p{Cc}/gu, ' ');
    super(`Invalid PTX at line ${line}, column ${column}: ${problem}\n  ${excerpt}\n  ${' '.repeat(before.length)}^`);
    this.line = line;
    this.column = column;
  }
}
