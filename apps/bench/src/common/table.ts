import { type Contender, type Figure, figures, workload } from './figures.ts';

/** Each contender's samples, from all rounds. */
export type Results = Partial<Record<Contender, Record<string, number[]>>>;

/** The middle value. */
export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] as number;
}

/** What follows a verdict. */
export function missed(isMet: boolean): string {
  return isMet ? '' : ' **missed**';
}

/** A time as a table shows it, or nothing if there is none. */
export function formatTime(time: number | undefined): string {
  return time?.toLocaleString('en-US', { maximumFractionDigits: time < 100 ? 1 : 0 }) ?? '';
}

/** Lays out a table. */
export function markdown(header: readonly string[], rows: readonly (readonly string[])[]): string {
  return [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function format(value: number | undefined, { unit }: Figure): string {
  if (value === undefined) return '';
  return unit === 'GB/s' ? `${(workload.copyBytes / value / 1000).toFixed(1)} GB/s` : `${value.toFixed(2)} ${unit}`;
}

function verdicts(
  { limits = {}, ceiling, unit }: Figure,
  valueFor: (contender: Contender) => number | undefined,
): string[] {
  const ours = valueFor('cu') as number;
  if (ceiling !== undefined) return [`at most ${ceiling} ${unit}${missed(ours <= ceiling)}`];
  return Object.entries(limits).map(([peer, limit]) => {
    const ratio = ours / (valueFor(peer as Contender) ?? Number.NaN);
    if (Number.isNaN(ratio)) return `${peer} did not run`;
    return `${ratio.toFixed(2)} × ${peer} (${limit.toFixed(2)})${missed(ratio <= limit)}`;
  });
}

/** The results as a Markdown table. A figure with a ceiling shows its worst sample, any other its median. */
export function table(results: Results): string {
  const contenders = Object.keys(results) as Contender[];
  const rows = Object.entries(figures).map(([key, figure]: [string, Figure]) => {
    const valueFor = (contender: Contender): number | undefined => {
      const name = contender === 'cu' ? key : (figure.peersAs ?? key);
      const samples = results[contender]?.[name];
      return samples && (figure.ceiling === undefined ? median(samples) : Math.max(...samples));
    };
    const values = contenders.map((contender) => format(valueFor(contender), figure));
    return [figure.title, ...values, verdicts(figure, valueFor).join(', ')];
  });
  return markdown(['work', ...contenders, 'our time against theirs (limit)'], rows);
}
