import { expect, test } from 'vitest';
import { blocksOf, isExample } from './pages.ts';
import { runExample } from './project.ts';

const fence = (info: string, ...lines: string[]): string => `\`\`\`${info}\n${lines.join('\n')}\n\`\`\`\n\n`;

function runLast(...fences: string[]) {
  const blocks = blocksOf(fences.join(''));
  return runExample(blocks[blocks.length - 1], blocks);
}

test('examples are the js and ts blocks without a title, also inside a list', () => {
  const inList = `- item\n\n${fence('ts', 'c').replace(/^(?=.)/gm, '  ')}`;
  const page = [fence('js', 'a'), fence('text', '1'), fence('js title="b.js"', 'b'), fence('', '2'), inList].join('');
  expect(blocksOf(page).filter(isExample)).toEqual([
    { line: 1, language: 'js', code: 'a\n' },
    { line: 19, language: 'ts', code: 'c\n' },
  ]);
});

test("a TypeScript example has `using`, top-level await, the packages and its page's files", async () => {
  const outcome = await runLast(
    fence('js title="word.js"', "export const word = 'disposed';"),
    fence('text title="note.txt"', 'read'),
    fence(
      'ts',
      "import { readFile } from 'node:fs/promises';",
      "import '@cu/ptx';",
      "import { word } from './word.js';",
      'using _: Disposable = { [Symbol.dispose]: () => console.log(word) };',
      "process.stdout.write(await readFile('note.txt'));",
    ),
  );
  expect(outcome).toMatchObject({ exitCode: 0, stdout: 'read\ndisposed\n', stderr: '' });
});

test("an example's failure and warnings are seen", async () => {
  const outcome = await runLast(fence('js', "process.emitWarning('careful');", 'process.exitCode = 3;'));
  expect(outcome).toMatchObject({ exitCode: 3, stderr: expect.stringContaining('Warning: careful') });
});
