// API Extractor either omits every declaration that is not exported, though most methods of arrays and buffers are in
// such, or follows them into all the machinery. This cuts its full report down to what users can touch.

interface Declaration {
  readonly text: string;
  readonly name: string;
  readonly isClass: boolean;
}

const heading = /^(?:export )?(?:abstract )?(class|interface|type|const|function|enum) (\w+)/m;

/** The exports of a report, their base classes, and the types that these mention. */
export function outline(report: string): string {
  const code = /```ts\n([\s\S]*)```/.exec(report)?.[1] ?? '';
  const lines = code.split('\n').filter((line) => !/^\s*(\/\/|protected )/.test(line));
  const imports = lines.filter((line) => line.startsWith('import '));
  const declarations = lines
    .filter((line) => !imports.includes(line))
    .join('\n')
    .split(/\n{2,}/)
    .map((text): Declaration => {
      const [, kind, name = ''] = heading.exec(text) ?? [];
      return { text: text.trim(), name, isClass: kind === 'class' };
    });

  const kept = new Set(declarations.filter(({ text }) => /^export /m.test(text)));
  const words = new Set<string>();
  for (const { text } of kept) {
    for (const word of text.split(/\W+/)) words.add(word);
    const base = /class \w+(?:<.*>)? extends (\w+)(?:<.*>)?(?: implements .*)? \{$/m.exec(text)?.[1];
    for (const other of declarations) if (other.isClass ? other.name === base : words.has(other.name)) kept.add(other);
  }

  const usedImports = imports.filter((line) => words.has(/(\w+)(?: \})? from/.exec(line)?.[1] ?? ''));
  const texts = declarations.filter((declaration) => kept.has(declaration)).map(({ text }) => text);
  return [usedImports.join('\n'), ...texts].filter(Boolean).join('\n\n');
}
