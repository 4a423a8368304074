import type { Case } from '../cases/case.ts';
import { medianOf, timeTable } from '../cases/table.ts';
import { markdown, type Results } from '../common/table.ts';

function memoryTable(cases: readonly Case[], results: Results): string {
  const rows = cases.flatMap(({ name }) => {
    const [peak, needed] = [medianOf(results, 'cu', name, 'peakBytes'), medianOf(results, 'cu', name, 'neededBytes')];
    return peak ? [[name, (peak / 2 ** 20).toFixed(1), (needed / 2 ** 20).toFixed(1), (peak / needed).toFixed(2)]] : [];
  });
  rows.sort((a, b) => Number(b.at(-1)) - Number(a.at(-1)));
  return markdown(['device memory, MiB', 'our peak', 'inputs and results', 'ratio'], rows);
}

/** Peak memory, first calls and steady times, as three Markdown tables. */
export function programTables(cases: readonly Case[], results: Results): string {
  return [
    memoryTable(cases, results),
    timeTable(cases, results, 'firstCall', [
      { against: 'JAX', peers: ['JAX'], worst: 0.5 },
      { against: 'torch.compile', peers: ['torch.compile'], worst: 0.1 },
    ]),
    timeTable(cases, results, 'time', [
      { against: 'the faster compiler', peers: ['torch.compile', 'JAX'], mean: 0.95, worst: 1.15 },
      { against: 'eager PyTorch', peers: ['PyTorch'], mean: 0.25 },
    ]),
  ].join('\n\n');
}
