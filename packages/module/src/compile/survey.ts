import type { CompilerInfo } from './compiler.ts';
import { onThreadSync } from './threads.ts';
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
  return { compilers: onThreadSync('survey', undefined), headers: toolchain().includePaths[0] };
}
