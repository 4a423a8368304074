import { Parser } from './parser.ts';
import { type Demangled, Printer } from './printer.ts';
import { Unreadable } from './tree.ts';

const maxSymbolLength = 1 << 16;

/** What a mangled symbol says; nothing if it has C linkage, is damaged, or is over a limit. */
export function demangle(symbol: string): Demangled | undefined {
  if (!symbol.startsWith('_Z') || symbol.length > maxSymbolLength) return undefined;
  try {
    const parser = new Parser(symbol.slice(2));
    const entity = parser.entity();
    return parser.peek() === '' ? new Printer().entity(entity) : undefined;
  } catch (error) {
    if (error instanceof Unreadable) return undefined;
    throw error;
  }
}
