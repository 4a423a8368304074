// The lines of a kernel, some of which differ between architectures.

import type { Arch } from './architectures.ts';

/** Two ways to do the same: one for any device, and one that takes its place from the architecture `since` on. */
export interface Alternatives {
  readonly since: Arch;
  readonly usual: readonly Line[];
  readonly newer: readonly Line[];
}

/** A line of PTX, or a choice among lines. */
export type Line = string | Alternatives;

/** The lines that an architecture gets, added to `into`. */
export function linesFor(arch: Arch, lines: readonly Line[], into: string[] = []): string[] {
  for (const line of lines) {
    if (typeof line === 'string') into.push(line);
    else linesFor(arch, arch >= line.since ? line.newer : line.usual, into);
  }
  return into;
}

/** A line with `change` applied to all of its text. */
export function mapLine(line: Line, change: (text: string) => string): Line {
  if (typeof line === 'string') return change(line);
  const all = (lines: readonly Line[]): Line[] => lines.map((each) => mapLine(each, change));
  return { since: line.since, usual: all(line.usual), newer: all(line.newer) };
}
