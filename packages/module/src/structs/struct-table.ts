import type { StructType } from '../images/layouts.ts';
import { partsOf, type Source } from '../images/source.ts';
import { type Named, SymbolTable } from '../names/symbol-table.ts';

/** A struct of a module. Its symbol is its place in the table. */
export interface StructEntry extends Named {
  readonly type: StructType;
}

/** The structs of a module, and of the parts that it is linked from, each once. */
export function structsOf(source: Source): SymbolTable<StructEntry> {
  const all = partsOf(source).flatMap(({ layouts }) => layouts?.structs ?? []);
  const distinct = [...new Map(all.map((each) => [JSON.stringify(each.type), each])).values()];
  const entries = distinct.map(({ type }, at) => ({ symbol: `#${at}`, name: type.name, declaration: type.name, type }));
  // A typedef's name has lost its scope, so it counts only where nothing else has that name.
  const names = distinct.flatMap(({ type, aliases }) => [type.name, ...aliases]);
  const isUnique = (name: string): boolean => names.indexOf(name) === names.lastIndexOf(name);
  const aliases = distinct.flatMap((each, at) =>
    each.aliases.filter(isUnique).map((name) => [name, `#${at}`] as const),
  );
  return new SymbolTable('struct', source.name, entries, new Map(aliases));
}
