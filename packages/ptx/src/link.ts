// Takes a module apart, so that its functions and variables can be linked into another.

import { printItem } from './print.ts';
import type { PtxModule } from './tree.ts';

/** A function or a variable that is private to whichever module it is put in. */
export interface Definition {
  readonly text: string;
  /** The other definitions that it uses, by their new names. */
  readonly references: readonly string[];
  /** What must go before it if definitions keep the module's order: the `.extern` names and the later functions that it uses. */
  readonly declarations: readonly string[];
}

/** The device functions and the variables that `module` defines, under the names that `rename` gives them. */
export function definitionsOf(module: PtxModule, rename: (name: string) => string): Map<string, Definition> {
  const defined = module.items.flatMap((item) =>
    (item.kind === 'func' && item.body) || (item.kind === 'variable' && item.linkage !== 'extern') ? [item] : [],
  );
  const newNames = new Map(defined.map(({ name }) => [name, rename(name)]));
  const externs = module.items.flatMap((item) => ('linkage' in item && item.linkage === 'extern' ? [item] : []));
  return new Map(
    defined.map((item, index) => {
      const used = new Set<string>();
      const renamed = mapLeaves({ ...item, linkage: undefined }, (name, field) => {
        if (typeof name !== 'string' || !symbolFields.has(field)) return name;
        if (name !== item.name) used.add(name);
        return newNames.get(name) ?? name;
      });
      const references = [...used].flatMap((name) => newNames.get(name) ?? []);
      const declarations = [...externs, ...defined.slice(index)]
        .filter(({ name }) => used.has(name))
        .map((other) => {
          const name = newNames.get(other.name);
          return printItem(
            name && other.kind === 'func' ? { ...other, name, linkage: undefined, body: undefined } : other,
          );
        });
      return [renamed.name, { text: printItem(renamed), references, declarations }];
    }),
  );
}

/** The fields of the syntax tree that hold the names of symbols. */
export const symbolFields: ReadonlySet<string> = new Set(['name', 'base', 'target', 'targets']);

/** A copy of a part of the tree, with each string and number replaced. Directives name no symbols, and stay as they are. */
export function mapLeaves<T>(node: T, replace: (leaf: string | number, field: string) => unknown, field = ''): T {
  if (typeof node === 'string' || typeof node === 'number') return replace(node, field) as T;
  if (Array.isArray(node)) return node.map((each) => mapLeaves(each, replace, field)) as T;
  if (typeof node !== 'object' || node === null || ('kind' in node && node.kind === 'directive')) return node;
  return Object.fromEntries(Object.entries(node).map(([key, value]) => [key, mapLeaves(value, replace, key)])) as T;
}
