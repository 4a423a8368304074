// Reads the tables of docs/benchmarks.md, so that the chart has no figures but the page's.

/** One piece of work, beside the peer that did it fastest. */
export interface Comparison {
  readonly work: string;
  readonly peer: string;
  /** How many times as fast as that peer we are. */
  readonly speed: number;
}

/** The comparisons under one heading. */
export interface Group {
  readonly heading: string;
  readonly comparisons: readonly Comparison[];
}

const cellsOf = (line: string): string[] =>
  line
    .split('|')
    .slice(1, -1)
    .map((cell) => cell.trim());
const numberIn = (cell = ''): number => Number.parseFloat(cell.replaceAll(',', ''));

/** Every row in which we and a peer have a figure, from the tables whose second column is `cu`. */
export function comparisonsOf(page: string): Group[] {
  return page
    .split(/^#+ /m)
    .map((section) => ({
      heading: section.slice(0, section.indexOf('\n')),
      comparisons: (section.match(/(^\|.*\n?)+/gm) ?? []).flatMap(compareRows),
    }))
    .filter(({ comparisons }) => comparisons.length > 0);
}

function compareRows(table: string): Comparison[] {
  const [[quantity = '', us, ...others] = [], , ...rows] = table.trim().split('\n').map(cellsOf);
  if (us !== 'cu') return [];
  // The last column is the verdict.
  const peers = others.slice(0, -1);
  return rows.flatMap(([work = '', ours = '', ...theirs]) => {
    const isRate = ours.endsWith('/s') || quantity.endsWith('a second');
    return peers
      .map((peer, index) => {
        const ratio = numberIn(ours) / numberIn(theirs[index]);
        return { work: work.replaceAll('`', ''), peer, speed: isRate ? ratio : 1 / ratio };
      })
      .filter(({ peer, speed }) => Number.isFinite(speed) && !peer.startsWith('cu '))
      .sort((a, b) => a.speed - b.speed)
      .slice(0, 1);
  });
}
