// The directives that -lineinfo and -G add. None of them ends with a semicolon.

import { parseCount, parseInteger } from './constants.ts';
import type { Lexer } from './lexer.ts';
import { atName } from './operands.ts';
import type { Label, Section, SectionData, SectionValue, SourceFile, SourceLocation, SourcePosition } from './tree.ts';

const DATA_TYPES = new Set(['.b8', '.b16', '.b32', '.b64']);

/** Parses the rest of `.file 1 "a.cu", timestamp, size`. */
export function parseSourceFile(lexer: Lexer): SourceFile {
  const index = parseCount(lexer);
  const path = lexer.take('string', "the file's path").slice(1, -1);
  return { kind: 'file', index, path, stamp: lexer.accept(',') ? lexer.separated(parseInteger) : [] };
}

/** Parses the rest of `.loc 1 20 3, function_name label, inlined_at 1 9 5`. */
export function parseSourceLocation(lexer: Lexer): SourceLocation {
  const position = parsePosition(lexer);
  if (!lexer.accept(',')) return { kind: 'loc', position, inlined: undefined };
  lexer.expect('function_name');
  const functionName = parseSectionValue(lexer);
  lexer.expect(',');
  lexer.expect('inlined_at');
  return { kind: 'loc', position, inlined: { functionName, at: parsePosition(lexer) } };
}

/** Parses the rest of `.section .name { ... }`. */
export function parseSection(lexer: Lexer): Section {
  const name = lexer.take('word', "the section's name").slice(1);
  const body: (Label | SectionData)[] = [];
  lexer.expect('{');
  while (!lexer.accept('}')) {
    if (DATA_TYPES.has(lexer.text)) {
      body.push({ kind: 'data', type: lexer.next().slice(1), values: lexer.separated(parseSectionValue) });
    } else {
      body.push({ kind: 'label', line: lexer.line, name: lexer.take('name', 'a label, ".b8" or "}"') });
      lexer.expect(':');
    }
  }
  return { kind: 'section', name, body };
}

function parsePosition(lexer: Lexer): SourcePosition {
  return { file: parseCount(lexer), line: parseCount(lexer), column: parseCount(lexer) };
}

function parseSectionValue(lexer: Lexer): SectionValue {
  if (!atName(lexer) && !lexer.at('word')) return { kind: 'integer', value: parseInteger(lexer) };
  const name = lexer.next();
  if (lexer.accept('-')) return { kind: 'difference', name, minus: lexer.take('name', 'a label') };
  return { kind: 'sum', name, offset: lexer.is('+') ? parseInteger(lexer) : 0n };
}
