// Which values differ between two blocks that work on neighbouring rows of tiles.

import type { RoleLine } from './roles.ts';

const registerName = /%[a-z]+\d+/g;

/** The registers that a line of PTX names. */
export const registersOf = (line: string): string[] => line.match(registerName) ?? [];

/** Those of them that it sets. */
export const resultsOf = (line: string): string[] =>
  registersOf(/^(?:@\S+ )?[a-z]\S* (\{.*?\}|%\S+)/.exec(line)?.[1] ?? '');

/** The registers that depend on `sources` or on the block's index. If a branch does, the blocks share nothing. */
export function dependentRegisters(lines: readonly string[], sources: readonly string[]): Set<string> | undefined {
  const found = new Set(sources);
  for (let count = -1; count < found.size; ) {
    count = found.size;
    for (const line of lines) {
      const registers = registersOf(line);
      // What a function returns is not followed.
      if (!registers.some((name) => found.has(name)) && !/%ctaid|\$result/.test(line)) continue;
      if (line.startsWith('@')) return undefined;
      for (const name of resultsOf(line)) found.add(name);
    }
  }
  return found;
}

/** Whether a variable that is made before a `tile.forEach` may be set in it, and so depends on the tiles that have gone by. */
export function carriesAcrossTiles(lines: readonly RoleLine[]): boolean {
  const [earlier, recent] = [new Set<string>(), [] as string[]];
  for (const [role, line] of lines) {
    if (role === 'schedule') for (const name of recent.splice(0)) earlier.add(name);
    else if (resultsOf(line).some((name) => earlier.has(name))) return true;
    else recent.push(...resultsOf(line));
  }
  return false;
}
