import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { exit, kernel, when } from '@cu/kernel';
import { errorOf, onGpu } from '@cu/testing';
import { beforeAll, describe, expect, test } from 'vitest';
import * as asTestsLoadIt from './support/programs.js';

const path = fileURLToPath(new URL('support/programs.js', import.meta.url));
const require = createRequire(import.meta.url);

/** The programs, as they are after a build with these options. */
async function compiled(options) {
  const { build } = await import('tsup');
  const outDir = mkdtempSync(join(tmpdir(), 'cu-programs-'));
  try {
    mkdirSync(join(outDir, 'node_modules/@cu'), { recursive: true });
    symlinkSync(fileURLToPath(new URL('..', import.meta.url)), join(outDir, 'node_modules/@cu/kernel'), 'junction');
    const js = options.format === 'cjs' ? '.cjs' : '.mjs';
    const common = { entry: { programs: path }, outDir, external: ['@cu/kernel'], config: false, silent: true };
    await build({ ...common, ...options, outExtension: () => ({ js }) });
    return require(join(outDir, `programs${js}`));
  } finally {
    rmSync(outDir, { recursive: true });
  }
}

// These use no device, and the bundle for a GPU's host has no compiler.
const builds = [
  ['minified', () => compiled({ format: 'esm', minify: true, target: 'node20' })],
  ['as older CommonJS', () => compiled({ format: 'cjs', keepNames: true, target: 'es2020' })],
];

describe.for([
  ['as it is written', () => require(path)],
  ['as vitest loads it', () => asTestsLoadIt],
  ...(onGpu ? [] : builds),
])('source %s', ([name, load]) => {
  let programs = asTestsLoadIt;
  beforeAll(async () => {
    programs = await load();
  });

  test('that JavaScript would silently turn into another program is refused', () => {
    for (const [message, bodies] of Object.entries(programs.wrong)) {
      for (const body of bodies) {
        expect
          .soft(() => kernel('wrong', programs.params, body), `${body}`)
          .toThrow(expect.objectContaining({ code: 'CU_INVALID_TRACE', message: expect.stringContaining(message) }));
      }
    }
  });

  test('that drops the result of any call is refused, unless a minifier may have dropped it', () => {
    for (const body of programs.wrongUnlessMinified) {
      const trace = expect.soft(() => kernel('wrong', programs.params, body), `${body}`);
      if (name === 'minified') trace.not.toThrow();
      else trace.toThrow('drops the result');
    }
  });

  test("that uses JavaScript's control flow on JavaScript's values is traced", () => {
    for (const body of programs.correct) {
      expect.soft(() => kernel('correct', programs.params, body), `${body}`).not.toThrow();
    }
  });

  test('is traced in whatever style it is written', () => {
    for (const [style, body] of Object.entries(programs.styles)) {
      expect.soft(() => kernel('correct', programs.params, body), style).not.toThrow();
    }
  });
});

test('the error quotes the mistake, names its function, and says what to write', () => {
  const either = (a, b) => a.eq(0) || b;
  const { message } = errorOf(() => kernel('k', ['int32', 'bool'], (a, b) => when(either(a, b), exit)));
  expect(message).toMatch(/^The kernel k .*`a\.eq\(0\) \|\| b`, in either\..*a\.or\(b\)/s);
});

test('a branch that only returns is refused, since the thread would go on', () => {
  const body = (flag) =>
    when(flag, () => {
      return;
    });
  expect(errorOf(() => kernel('k', ['bool'], body)).message).toMatch(/only returns.*exit\(\)/s);
});

test("reading a kernel's source runs none of its code", () => {
  const calls = [];
  const counted = (name) => calls.push(name);
  const settings = {
    get size() {
      return counted('getter');
    },
  };
  const proxy = new Proxy({}, { get: () => counted('proxy') });
  const globals = Reflect.ownKeys(globalThis);
  kernel('k', ['int32*'], (p) => p.set(counted('helper'), settings.size + proxy.size));
  expect(calls).toEqual(['helper', 'getter', 'proxy']);
  expect(Reflect.ownKeys(globalThis)).toEqual(globals);
});

test("reading a kernel's source runs no trap or getter of what is around it", () => {
  const calls = [];
  const traps = new Proxy({}, { get: (_, trap) => void calls.push(trap) });
  const heir = Object.create(new Proxy({}, traps));
  const store = (p) => p.set(0, 1);
  const bound = new Proxy(store, traps).bind(undefined);
  const within = new Function('scope', 'with (scope) return (p) => p.type === 0 && unseen')(new Proxy({}, traps));
  calls.length = 0;
  kernel('k', ['int32*'], (p) => calls.length > 0 && bound(p, heir.size));
  kernel('k', ['int32*'], within);
  expect(calls).toEqual([]);
});

// The bundle for a GPU's host has no package to import.
test.skipIf(onGpu)("correct kernels are traced under Node's permission model, and parameters are still checked", () => {
  const flag = process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission';
  const program = `
    import { kernel } from '@cu/kernel';
    import { correct, params, styles, wrong } from './support/programs.js';
    for (const body of [...correct, ...Object.values(styles)]) kernel('correct', params, body);
    try {
      kernel('wrong', params, wrong['test a traced value'][0]);
    } catch (error) {
      console.log(error.code);
    }`;
  const args = [flag, '--allow-fs-read=*', '--allow-addons', '--no-warnings', '--input-type=module', '-e', program];
  const cwd = fileURLToPath(new URL('.', import.meta.url));
  expect(execFileSync(process.execPath, args, { cwd, encoding: 'utf8' }).trim()).toBe('CU_INVALID_TRACE');
});

test('a source that is too long or too deep to follow is still traced', () => {
  const loops = 'for (let k = 0; k < 1; k++) '.repeat(40);
  const doubled = `let list = [0]; if (!p.type) { list = [0]; ${'list = [...list, ...list];'.repeat(40)} }`;
  for (const source of [`${loops} p.set(0, 1)`, `${doubled} p.set(0, 1)`, `p.set(0, 0${' + 0'.repeat(20_000)})`]) {
    expect(kernel('k', ['int32*'], new Function('p', source)).ptx).toContain('st.global');
  }
});
