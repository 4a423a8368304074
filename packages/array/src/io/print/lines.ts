// Words laid out in brackets and lines, as in NumPy's repr.

const lineWidth = 75;
const opening = 'array(';

/** How many items are shown at each end of an axis that is cut. */
export const edgeItems = 3;

/** An axis as it is shown: all of its items, or with `...` after the first `edgeItems`. */
export interface ShownAxis {
  readonly length: number;
  readonly isCut: boolean;
}

/** The words of an array that is not empty, in nested brackets. */
export function bracketed(words: readonly string[], axes: readonly ShownAxis[]): string {
  let next = 0;
  const block = (depth: number): string => {
    const axis = axes[depth];
    if (!axis) return words[next++] as string;
    const parts = Array.from({ length: axis.length }, () => block(depth + 1));
    if (axis.isCut) parts.splice(edgeItems, 0, '...');
    const indent = ' '.repeat(opening.length + depth + 1);
    const inner = axes.length - depth - 1;
    // A row leaves room for every bracket that may close after it, and for the parenthesis.
    return `[${inner === 0 ? wrapped(parts, indent, lineWidth - axes.length - 1) : parts.join(`,${'\n'.repeat(inner)}${indent}`)}]`;
  };
  return block(0);
}

function wrapped([first = '', ...rest]: readonly string[], indent: string, width: number): string {
  let text = first;
  let column = indent.length + first.length;
  for (const word of rest) {
    const fits = column + 2 + word.length <= width;
    text += fits ? `, ${word}` : `,\n${indent}${word}`;
    column = (fits ? column + 2 : indent.length) + word.length;
  }
  return text;
}

/** `array(body, notes)`, with the notes on a line of their own if the last has no room for them. */
export function enclosed(body: string, notes: readonly string[]): string {
  const start = opening + body;
  if (notes.length === 0) return `${start})`;
  const end = `${notes.join(', ')})`;
  const column = start.length - start.lastIndexOf('\n') - 1;
  return `${start},${column + 2 + end.length <= lineWidth ? ' ' : `\n${' '.repeat(opening.length)}`}${end}`;
}

/** Numbers as Python writes a tuple of them. */
export function tupleOf(numbers: readonly number[]): string {
  return `(${numbers.join(', ')}${numbers.length === 1 ? ',' : ''})`;
}
