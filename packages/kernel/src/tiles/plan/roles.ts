// A tile kernel is traced as one listing, each line of which belongs to a role. Here that becomes a branch for each role.

import type { Trace } from '../../emit/trace.ts';

/**
 * Who runs a line: every thread as the kernel starts, the threads of one role, or those of both alike. The last is the
 * user's own code, or the code that finds the block's next tile.
 */
export type Role = 'setup' | 'consumer' | 'producer' | 'uniform' | 'schedule';

/** No PTX has this character. */
const marker = '\0';

/** A line of PTX, and who runs it. */
export type RoleLine = readonly [role: Role, line: string];

/** Gives the lines that follow to a role. */
export function markRole(trace: Trace, role: Role): void {
  trace.verbatim(marker + role);
}

/** Takes the lines out of a trace. `linesOf` gives those of some roles, in their order. */
export function takeRoles(trace: Trace): { lines: readonly RoleLine[]; linesOf: (...roles: Role[]) => string[] } {
  const lines: RoleLine[] = [];
  let role: Role = 'uniform';
  for (const line of trace.takeLines()) {
    if (line.startsWith(marker)) role = line.slice(1) as Role;
    else lines.push([role, line]);
  }
  return { lines, linesOf: (...roles) => lines.filter(([each]) => roles.includes(each)).map(([, line]) => line) };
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
