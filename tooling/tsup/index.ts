import type { Options } from 'tsup';

/** Builds a program: `src/<entry>.ts` becomes `dist/<entry>.js`. */
export function program(...entries: string[]): Options {
  return {
    entry: Object.fromEntries(entries.map((name) => [name, `src/${name}.ts`])),
    format: 'esm',
    target: 'node20',
    removeNodeProtocol: false,
    sourcemap: true,
    clean: true,
  };
}

/** Builds a library: a program with type declarations. */
export function library(...entries: string[]): Options {
  return { ...program(...entries), dts: true };
}
