// A tile kernel is traced as one listing, each line of which belongs to a role. Here that becomes a branch for each role.

import { type Trace, traceError } from '../../emit/trace.ts';

/**
 * Who runs a line: every thread as the kernel starts, the threads of one role, or those of both alike. The last is the
 * user's own code, or the code that finds the block's next tile.
 */
export type Role = 'setup' | 'consumer' | 'producer' | 'uniform' | 'schedule';

/** No PTX has this character. */
const marker = '\0';

/** What makes no sense for a block as a whole: it differs between threads, or would happen once for each. */
const perThread = /^(@\S+ )?(st\.(?!param)|atom|red|shfl|vote|bar|cp\.|ld\.(shared|local))|%(n?tid|laneid)/;

/** Gives the lines that follow to a role. */
export function markRole(trace: Trace, role: Role): void {
  trace.verbatim(marker + role);
}

/** Takes the lines out of a trace, and returns a function that gives those of some roles, in their order. */
export function takeRoles(trace: Trace): (...roles: Role[]) => string[] {
  const lines: [Role, string][] = [];
  let role: Role = 'uniform';
  for (const line of trace.takeLines()) {
    if (line.startsWith(marker)) role = line.slice(1) as Role;
    else lines.push([role, line]);
  }
  return (...roles) => lines.filter(([each]) => roles.includes(each)).map(([, line]) => line);
}

/** Throws if the user's own code treats the kernel as one of threads. */
export function checkBlockWide(name: string, uniform: readonly string[], consumer: readonly string[]): void {
  const line = uniform.find((each) => perThread.test(each)) ?? consumer.find((each) => each.startsWith('bar.sync 0'));
  if (line === undefined) return;
  throw traceError(
    `The tile kernel ${name} has code for single threads, which gives "${line.split(' ')[0]}" in PTX.`,
    'Its function describes a whole block, so it has no threadIdx, barrier, warp, shared memory, atomics or stores of its own.',
    'Write with array.store(), work on single elements in tile.map(), or use kernel().',
  );
}

/** Adds a role's lines to the trace, with labels of their own. Where they would end the thread, they go on after the last. */
export function emitRole(trace: Trace, role: Role, lines: readonly string[]): void {
  const labels = new Set(lines.filter((line) => line.endsWith(':')).map((line) => line.slice(0, -1)));
  const end = trace.symbol('exit');
  for (const line of lines) {
    const renamed = line.replace(/\$[a-z]+\d+\b/g, (name) => (labels.has(name) ? `${name}_${role}` : name));
    trace.verbatim(line === 'ret;' ? `bra ${end};` : renamed);
  }
  trace.place(end);
}
