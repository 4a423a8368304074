import { cudaError } from '@cu/driver/internal';
import { type Cache, writeEntry } from './cache.ts';
import { choose } from './choice.ts';
import type { CompilerInfo, Output } from './compiler.ts';
import type { Settings } from './options.ts';
import { ask, plainKernels, symbolOf, typesOf } from './probe.ts';
import { mainFile, type Sources, stage } from './sources.ts';

/** A compilation, as plain data for the compiler's thread. */
export interface Job {
  readonly sources: Sources;
  readonly settings: Settings;
  readonly architectures: readonly string[];
  /** Where the result goes, if it is to be kept. */
  readonly entry?: { readonly cache: Cache; readonly key: string };
}

/** What a compilation made. */
export interface Build {
  /** The PTX of every target, and the cubins of those that have one. */
  readonly images: Uint8Array[];
  /** For each `extern "C"` kernel, the symbol of a function with the same parameters. */
  readonly mangled: Record<string, string>;
  /** The symbol of each name in `instantiate`. */
  readonly aliases: Record<string, string>;
  readonly log: string;
}

const maxLogLines = 100;

const textOf = (bytes: Uint8Array | undefined): string | undefined => bytes && new TextDecoder().decode(bytes);

/** Does a job. It blocks for as long as the compiler takes. */
export function build({ sources, settings, architectures, entry }: Job): Build {
  const [compiler, targets] = choose(architectures, settings);
  const { instantiate } = settings;
  const flags = [
    ...(settings.flags.some((flag) => /^--?std\b/.test(flag)) ? [] : ['--std=c++17']),
    ...(settings.relocatable ? ['--relocatable-device-code=true'] : []),
    ...settings.flags,
  ];
  const run = (target: string, epilogue?: string): Output =>
    compiler.run({
      files: stage(sources, settings, epilogue),
      includePaths: sources.includePaths,
      target,
      flags,
      instantiate: epilogue ? [] : instantiate,
    });

  const outputs = targets.map((target) => {
    const output = run(target);
    if (!output.ptx) throw failure(sources, compiler.info, target, output.log);
    return output;
  });

  const [{ ptx, symbols }] = outputs as [Output];
  const plain = plainKernels(textOf(ptx) as string);
  const texts = Array.from(sources.files.values(), ({ text }) => text);
  const questions = [...plain.map((name) => typesOf(name, texts)), ...(symbols ? [] : instantiate.map(symbolOf))];
  const answers = ask(questions, (epilogue) => {
    const { ptx, log } = run((targets[0] as string).replace('sm_', 'compute_'), epilogue);
    return { ptx: textOf(ptx), log };
  });

  const built: Build = {
    images: outputs.flatMap(({ cubin, ptx }) => [cubin ?? [], ptx ?? []].flat()),
    mangled: paired(plain, answers),
    aliases: paired(instantiate, symbols ?? answers.slice(plain.length)),
    log: [...new Set(outputs.map(({ log }) => log.trim()))].join('\n').trim(),
  };
  if (entry) writeEntry(entry.cache, entry.key, built);
  return built;
}

function paired(keys: readonly string[], values: readonly (string | undefined)[]): Record<string, string> {
  return Object.fromEntries(keys.flatMap((key, i) => (values[i] ? [[key, values[i]]] : [])));
}

function failure({ files }: Sources, { name, version }: CompilerInfo, target: string, log: string): Error {
  const source = files.get(mainFile)?.name as string;
  const lines = log
    .replaceAll('__nv_name_map', 'instantiate')
    .split(/\r?\n/)
    .filter((line) => line.trim() !== '' && !line.includes('detected in the compilation of'));
  const lacksHeader = /cannot open source file|could not open source file|No such file/.test(log);
  return cudaError(
    'CU_COMPILE_FAILED',
    `${name} ${version} cannot compile ${source} for ${target}.`,
    ...lines.slice(0, maxLogLines),
    ...(lines.length > maxLogLines ? [`The log has ${lines.length - maxLogLines} more lines.`] : []),
    ...(lacksHeader ? [headerAdvice[name]] : []),
  );
}

const headerAdvice = {
  nvcc: 'Add the header\'s folder to "includePaths".',
  NVRTC:
    "Add the header's folder to \"includePaths\". NVRTC has none of the host's headers: <cuda/std/...> or { compiler: 'nvcc' } gives those.",
};
