import type { PtxModule, SourcePosition, Statement } from '@cu/ptx';

/** From a line of PTX to its source, such as `scan.cu:12` or `cub.cuh:80, inlined at scan.cu:12`. */
export type SourceFinder = (ptxLine: number) => string | undefined;

/** Finds the sources that `-lineinfo` or `-G` has noted. Its index is built when it is first asked. */
export function sourceFinder(ptx: PtxModule): SourceFinder {
  let byLine: Map<number, string> | undefined;
  return (ptxLine) => {
    byLine ??= index(ptx);
    return byLine.get(ptxLine);
  };
}

function index({ items }: PtxModule): Map<number, string> {
  const byLine = new Map<number, string>();
  const paths = new Map(items.flatMap((item) => (item.kind === 'file' ? [[item.index, item.path]] : [])));
  const nameOf = ({ file, line }: SourcePosition) => `${paths.get(file)?.replace(/\\(["\\])/g, '$1')}:${line}`;
  const keyOf = ({ file, line, column }: SourcePosition) => `${file} ${line} ${column}`;
  // `inlined_at` names only the next place out, whose own place an earlier `.loc` has given.
  const outermost = new Map<string, SourcePosition>();
  let current: string | undefined;

  const visit = (statements: readonly Statement[]): void => {
    for (const each of statements) {
      if (each.kind === 'block') visit(each.body);
      else if (each.kind === 'instruction' && current) byLine.set(each.line, current);
      else if (each.kind === 'loc') {
        const { position, inlined } = each;
        const outer = inlined && (outermost.get(keyOf(inlined.at)) ?? inlined.at);
        outermost.set(keyOf(position), outer ?? position);
        // Line 0 is code that the compiler has merged or moved.
        if (position.line === 0 || !paths.has(position.file)) continue;
        current = outer ? `${nameOf(position)}, inlined at ${nameOf(outer)}` : nameOf(position);
      }
    }
  };
  for (const item of items) {
    current = undefined;
    if (item.kind === 'entry' || item.kind === 'func') visit(item.body ?? []);
  }
  return byLine;
}
