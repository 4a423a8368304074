import type { Case } from '../cases/case.ts';
import { timeTable } from '../cases/table.ts';
import type { Results } from '../common/table.ts';

/** The times of single operations as a Markdown table. */
export function operationTable(cases: readonly Case[], results: Results): string {
  const target = { against: 'the faster peer', peers: ['CuPy', 'PyTorch'], mean: 0.75, worst: 1.1 } as const;
  return timeTable(cases, results, 'time', [target]);
}
