import { checkOptions, formatBytes, invalid, untilSettled } from '@cu/base';
import { checkNoExtra } from '../../core/arguments.ts';
import { runScope } from '../../lazy/scope.ts';
import { type ExplainedKernel, explaining } from '../../schedule/explain.ts';

/** What `explain` does with its list. */
export interface ExplainOptions {
  /** Is given the kernels, in the order of their launches, in place of their being printed. */
  readonly report?: (kernels: readonly ExplainedKernel[]) => void;
}

const call = 'cu.explain';

/**
 * As `scope`, and then prints the kernels that the operations of `fn` became, with the bytes that each reads and writes.
 * Return the results from `fn`: what nothing asks for is never computed.
 *
 * With `{ report }`, it prints nothing, and calls `report` with a list of `{ name, bytesRead, bytesWritten }`. The list
 * has the launches of array operations, products and transforms, and not your own kernels or the driver's copies and
 * fills. Inside another scope, `explain` still enqueues its results by the time that it returns.
 *
 * A fused kernel is named for its operations and the dtype of its first result, as in `max_sub_exp_sum_div_f32`, and
 * profilers show that name. A number is added if a scope has two kernels of one name. An operation that repeats is
 * named once, a long list is shortened, and one of your own goes by its `name`.
 */
export function explain<T>(fn: () => T, options?: ExplainOptions): T;
export function explain<T>(fn: () => T, options?: ExplainOptions, ...extra: []): T {
  checkNoExtra(call, extra);
  checkOptions(call, options, ['report']);
  const { report = print } = options ?? {};
  if (typeof fn !== 'function') throw invalid(call, 'a function', fn);
  if (typeof report !== 'function') throw invalid(call, 'a function for "report"', report);
  const kernels: ExplainedKernel[] = [];
  explaining.count++;
  return untilSettled(
    () => explaining.kernels.run(kernels, () => runScope(fn, true)),
    () => {
      explaining.count--;
      report(kernels);
    },
  );
}

function print(kernels: readonly ExplainedKernel[]): void {
  const sum = (field: 'bytesRead' | 'bytesWritten'): number =>
    kernels.reduce((total, kernel) => total + kernel[field], 0);
  const name = `${kernels.length} ${kernels.length === 1 ? 'kernel' : 'kernels'}`;
  const rows = [...kernels, { name, bytesRead: sum('bytesRead'), bytesWritten: sum('bytesWritten') }];
  const width = rows.reduce((most, row) => Math.max(most, row.name.length), 0);
  const lines = rows.map(
    (row) => `${row.name.padEnd(width)}  reads ${formatBytes(row.bytesRead)}, writes ${formatBytes(row.bytesWritten)}`,
  );
  console.log(lines.join('\n'));
}
