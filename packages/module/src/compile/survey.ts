import type { CompilerInfo } from './compiler.ts';
import { inProcessSync } from './processes.ts';
import { toolchain } from './toolchain.ts';

/** What this machine has for compiling. */
export interface Survey {
  /** The best working copy of each compiler. */
  readonly compilers: readonly CompilerInfo[];
  /** The folder of the toolkit's headers. */
  readonly headers: string | undefined;
}

/** Loads or runs each compiler, to see which work. */
export function surveyCompilers(): Survey {
  return { compilers: inProcessSync('survey', undefined), headers: toolchain().includePaths[0] };
}
