import { type ParseArgsConfig, parseArgs } from 'node:util';
import type { CompileOptions } from '@cu/module';

/** A command line that makes no sense. */
export class UsageError extends Error {}

type Options = NonNullable<ParseArgsConfig['options']>;
type Values<O extends Options> = ReturnType<typeof parseArgs<{ options: O }>>['values'];

/** The options of every command that takes a `.cu` file. */
export const sourceOptions = {
  include: { type: 'string', short: 'I', multiple: true },
  define: { type: 'string', short: 'D', multiple: true },
  instantiate: { type: 'string', multiple: true },
  flag: { type: 'string', multiple: true },
} as const satisfies Options;

/** Reads a command's options, and the one file that it takes if `fileCount` is 1. */
export function parse<O extends Options>(
  args: string[],
  options: O,
  fileCount: 0 | 1,
): { values: Values<O>; file: string } {
  let parsed: { values: unknown; positionals: string[] };
  try {
    parsed = parseArgs({ args, options, allowPositionals: fileCount > 0 });
  } catch (error) {
    throw new UsageError((error as Error).message);
  }
  const { values, positionals } = parsed;
  if (positionals.length !== fileCount) throw new UsageError(`Name one file, not ${positionals.length}.`);
  return { values: values as Values<O>, file: positionals[0] ?? '' };
}

/** What `sourceOptions` ask of the compiler. */
export function compileOptionsOf({
  include,
  define = [],
  instantiate,
  flag,
}: Values<typeof sourceOptions>): CompileOptions {
  const defines = define.map((text) => {
    const at = text.indexOf('=');
    return at < 0 ? [text, '1'] : [text.slice(0, at), text.slice(at + 1)];
  });
  return { includePaths: include, defines: Object.fromEntries(defines), instantiate, flags: flag };
}
