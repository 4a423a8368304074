import { type CudaError, cudaError } from '@cu/base';
import type { CompilerInfo } from './compiler.ts';
import { mainFile, type Sources } from './sources.ts';

const maxLogLines = 100;
const maxLineLength = 500;

const headerAdvice = {
  nvcc: `Add the header's folder to "includePaths".`,
  NVRTC: `Add the header's folder to "includePaths". NVRTC has none of the host's headers: <cuda/std/...> or { compiler: 'nvcc' } gives those.`,
};

/** What to do about a compiler that has overflowed its stack. */
export const nestingAdvice =
  'It does that when code is nested past the limit of its stack, which holds 1,000 levels. Split the deepest expression into statements, or write a loop.';

/** The error for source that a compiler has refused. */
export function compileError(
  sources: Sources,
  { name, version }: CompilerInfo,
  target: string,
  log: string,
): CudaError {
  const lines = log
    .replaceAll('__nv_name_map', 'instantiate')
    .split(/\r?\n/)
    .filter((line) => line.trim() !== '' && !line.includes('detected in the compilation of'));
  // NVRTC 12.0 and the host's preprocessor give a place without the line that is there.
  const shown = lines
    .slice(0, maxLogLines)
    .flatMap((line, index) => (/^\s/.test(lines[index + 1] ?? '') ? [line] : [line, ...sourceLineOf(line, sources)]));
  const lacksHeader = /(cannot|could not) open source file|No such file/.test(log);
  return cudaError(
    'CU_COMPILE_FAILED',
    `${name} ${version} cannot compile ${sources.files.get(mainFile)?.name} for ${target}.`,
    ...shown.map((line) => line.slice(0, maxLineLength)),
    ...(lines.length > maxLogLines ? [`The log has ${lines.length - maxLogLines} more lines.`] : []),
    ...(/Segmentation fault|SIGSEGV|ACCESS_VIOLATION|due to signal 11/.test(log) ? ['It crashed.', nestingAdvice] : []),
    ...(lacksHeader ? [headerAdvice[name]] : []),
  );
}

/** The line that a diagnostic such as `a.cu(3): error` or `a.cu:3:10: error` is about, if it is one of ours. */
function sourceLineOf(diagnostic: string, { files }: Sources): string[] {
  for (const { name, text } of files.values()) {
    const [, number] = (diagnostic.startsWith(name) && /^[(:](\d+)[):]/.exec(diagnostic.slice(name.length))) || [];
    const line = number && text.split('\n')[Number(number) - 1];
    if (line) return [`  ${line.trim()}`];
  }
  return [];
}
