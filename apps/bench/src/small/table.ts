import type { Contender } from '../common/figures.ts';
import { markdown, median, missed, type Results } from '../common/table.ts';
import { type Rate, rates } from './figures.ts';

/** The rates of small launches as a Markdown table, from each one's median time. */
export function rateTable(results: Results): string {
  const contenders = Object.keys(results) as Contender[];
  const millionsPerSecond = (contender: Contender, key: string): number | undefined => {
    const samples = results[contender]?.[key];
    return samples && 1 / median(samples);
  };
  const verdict = (key: string, { against }: Rate): string => {
    if (!against) return '';
    const { who, name, least } = against;
    const theirs = millionsPerSecond(who, against.key);
    if (theirs === undefined) return `${who} did not run`;
    const ratio = (millionsPerSecond('cu', key) as number) / theirs;
    return `${ratio.toFixed(2)} × ${name}${least ? ` (${least})${missed(ratio >= least)}` : ''}`;
  };
  const rows = Object.entries(rates).map(([key, rate]: [string, Rate]) => [
    rate.title,
    ...contenders.map((who) => millionsPerSecond(who, who === 'cu' ? key : (rate.peersAs ?? key))?.toFixed(3) ?? ''),
    verdict(key, rate),
  ]);
  return markdown(['million launches a second', ...contenders, 'our rate (the least that it may be)'], rows);
}
