import { createRequire } from 'node:module';

// TypeScript and esbuild are not in the GPU bundle, but vite's own bundler is.
const vitest = createRequire(import.meta.url).resolve('vitest/package.json');
const vite = createRequire(vitest).resolve('vite');
const { build } = createRequire(vite)('rolldown');

/** Writes a TypeScript file's JavaScript beside it, without `using`. Only the helpers for that are bundled. */
export async function compile(path: string): Promise<void> {
  await build({
    input: path,
    external: (id: string) => id !== path && !id.includes('@oxc-project'),
    makeAbsoluteExternalsRelative: false,
    platform: 'node',
    treeshake: false,
    tsconfig: false,
    transform: { target: 'node20' },
    output: { file: path.replace(/\.ts$/, '.js'), format: 'esm' },
  });
}
