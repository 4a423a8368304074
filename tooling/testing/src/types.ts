import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import type TypeScript from 'typescript';

const require = createRequire(import.meta.url);
const root = fileURLToPath(new URL('../../..', import.meta.url));

/** Whether TypeScript is installed. The GPU bundle lacks it. */
export const hasTypeScript = ((): boolean => {
  try {
    return Boolean(require.resolve('typescript'));
  } catch {
    return false;
  }
})();

/**
 * What the compiler has against `paths`, as it would print it. The packages' types come from their sources, so no
 * declarations need to be built. `texts` has the files that are not on disk. A call takes seconds, however few the files.
 */
export function typeErrorsIn(paths: readonly string[], texts: Readonly<Record<string, string>> = {}): string {
  const ts: typeof TypeScript = require('typescript');
  const { config } = ts.readConfigFile(`${root}tsconfig.json`, ts.sys.readFile);
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, root);
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => texts[path] ?? ts.sys.readFile(path);
  host.jsDocParsingMode = ts.JSDocParsingMode.ParseForTypeErrors;
  const program = ts.createProgram(paths, options, host);
  const problems = paths.flatMap((path) => ts.getPreEmitDiagnostics(program, program.getSourceFile(path)));
  return ts.formatDiagnosticsWithColorAndContext(problems.slice(0, 20), host);
}
