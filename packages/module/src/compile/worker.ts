import { CudaError, type CudaErrorCode } from '@cu/driver';
import { koffi } from '@cu/driver/internal';
import { build } from './build.ts';
import { compilers } from './choice.ts';
import type { CompilerInfo } from './compiler.ts';

// Native calls run on a stack of koffi's, whose usual 2 MiB deeply nested code overflows. This is the most it allows.
koffi().config({ sync_stack_size: 16 << 20 });

/** The best working copy of each compiler. */
function survey(_: undefined): CompilerInfo[] {
  return (['nvrtc', 'nvcc'] as const).flatMap((name) => {
    const [best] = compilers(name, []);
    return best?.info ?? [];
  });
}

const tasks = { build, survey };

/** What the compiler's thread can be asked to do. */
export type Tasks = typeof tasks;

/** The outcome of a task. */
export type Answer = { readonly value: unknown } | { readonly code: CudaErrorCode; readonly message: string };

/** Does one task. */
export function answer(name: keyof Tasks, input: never): Answer {
  try {
    return { value: tasks[name](input) };
  } catch (error) {
    return { code: error instanceof CudaError ? error.code : 'CU_COMPILE_FAILED', message: (error as Error).message };
  }
}
