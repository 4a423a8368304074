// Which values differ between two blocks that work on neighbouring rows of tiles.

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
