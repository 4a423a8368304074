import type { Options } from 'tsup';

/** `src/<entry>.ts` becomes `dist/<entry>.js`. Declarations are left to `tsc`, which is several times as fast at them. */
export function bundle(...entries: string[]): Options {
  return {
    entry: Object.fromEntries(entries.map((name) => [name, `src/${name}.ts`])),
    format: 'esm',
    target: 'node20',
    removeNodeProtocol: false,
    sourcemap: true,
    clean: true,
  };
}
