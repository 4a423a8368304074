import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

function installedTypeScript() {
  try {
    return createRequire(import.meta.url)('typescript');
  } catch {
    return undefined;
  }
}

const ts = installedTypeScript();
const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));

test.skipIf(!ts)('a declared signature makes wrong arguments fail to compile (needs TypeScript)', () => {
  const { config } = ts.readConfigFile(pathOf('../../../tsconfig.json'), ts.sys.readFile);
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, pathOf('../../..'));
  const file = pathOf('programs/typing.ts');
  const program = ts.createProgram([file], options);
  const problems = ts.getPreEmitDiagnostics(program, program.getSourceFile(file));

  expect(ts.formatDiagnostics(problems, ts.createCompilerHost(options))).toBe('');
});
