import type { Contender } from '../common/figures.ts';
import { formatTime, markdown, median, missed, type Results } from '../common/table.ts';
import type { ArrayFigure } from './figures.ts';

/** The medians as a Markdown table, with ours held against the faster peer's. */
export function arrayTable(figures: Record<string, ArrayFigure>, results: Results): string {
  const contenders = Object.keys(results) as Contender[];
  const rows = Object.entries(figures).map(([key, { title, limit, peer, peersAs = key }]) => {
    const timeOf = (contender: Contender): number | undefined => {
      const samples = results[contender]?.[contender === 'cu' ? key : peersAs];
      return samples && median(samples);
    };
    const peers = peer ? [peer] : contenders.filter((contender) => contender !== 'cu');
    const times = peers.flatMap((contender) => timeOf(contender) ?? []);
    const ratio = (timeOf('cu') as number) / Math.min(...times);
    const verdict = times.length > 0 ? `${ratio.toFixed(2)} (${limit})${missed(ratio <= limit)}` : 'no peer ran';
    return [title, ...contenders.map((contender) => formatTime(timeOf(contender))), verdict];
  });
  return markdown(['microseconds', ...contenders, 'our time against the faster peer (limit)'], rows);
}
