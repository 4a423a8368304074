// Joins modules of PTX into one. Names with linkage are shared; all others belong to their own module.

import type { ModuleItem, PtxFunction, PtxModule, Variable } from '@cu/ptx';
import { mapLeaves, symbolFields, variableLayout } from '@cu/ptx/internal';
import { isSystemCall } from '../../executor/builtins/system-calls.ts';
import { refuse } from '../common/refusal.ts';

type Named = PtxFunction | Variable;

interface Input {
  readonly name: string;
  readonly ptx: PtxModule;
  readonly target: number;
}

const isNamed = (item: ModuleItem): item is Named => ['entry', 'func', 'variable'].includes(item.kind);
const isDefinition = (item: Named): boolean => ('body' in item ? item.body !== undefined : item.linkage !== 'extern');
const isStrong = ({ linkage }: Named): boolean => linkage !== 'weak' && linkage !== 'common';

/** A `CUlinkState`. */
export class Link {
  readonly #inputs: Input[] = [];
  /** The definition that each shared name stands for, and the input that has it. */
  readonly #definitions = new Map<string, { readonly item: Named; readonly input: string }>();

  constructor(
    readonly handle: number,
    readonly architecture: number,
  ) {}

  add(name: string, image: Omit<Input, 'name'>): void {
    // Items are told apart by identity, and text that is given twice has one tree.
    const ptx = { ...image.ptx, items: image.ptx.items.map((item) => ({ ...item })) };
    const shared = ptx.items.filter(isNamed).filter((item) => item.linkage && isDefinition(item));
    const rival = shared.find((item) => isStrong(item) && this.#isTaken(item.name));
    if (rival) {
      const first = this.#definitions.get(rival.name)?.input;
      refuse('INVALID_SOURCE', `Multiple definition of '${rival.name}' in '${name}', first defined in '${first}'.`);
    }
    for (const item of shared) {
      if (isStrong(item) || !this.#definitions.has(item.name)) this.#definitions.set(item.name, { item, input: name });
    }
    this.#inputs.push({ name, ptx, target: image.target });
  }

  complete(): PtxModule {
    const taken = new Set(this.#inputs.flatMap(({ ptx }) => namesIn(ptx, (item) => item.linkage !== undefined)));
    const declared = new Set<string>();
    let lastFile = 0;
    const items = this.#inputs.flatMap(({ name, ptx }, index) => {
      const own = namesIn(ptx, (item) => item.linkage === undefined);
      const renames = new Map(own.filter((name) => taken.has(name)).map((name) => [name, `${name}$${index}`]));
      for (const name of own) taken.add(name);

      const fileBase = lastFile;
      for (const item of ptx.items) if (item.kind === 'file') lastFile = Math.max(lastFile, fileBase + item.index);
      return ptx.items
        .filter((item) => item.kind !== 'section' && (!isNamed(item) || this.#keeps(item, name, ptx, declared)))
        .map((item) => relocated(item, renames, fileBase));
    });

    const newest = this.#inputs.map(({ ptx }) => ptx.version).sort((a, b) => b.major - a.major || b.minor - a.minor);
    const [highest] = this.#inputs.toSorted((a, b) => b.target - a.target);
    const target = highest?.ptx.target.filter((word) => word !== 'debug') ?? [`sm_${this.architecture}`];
    return { version: newest[0] ?? { major: 8, minor: 0 }, target, addressSize: 64, items };
  }

  #isTaken(name: string): boolean {
    const known = this.#definitions.get(name);
    return known !== undefined && isStrong(known.item);
  }

  /** Whether an item of `ptx` belongs in the result. What the driver or a launch supplies is declared once. */
  #keeps(item: Named, input: string, ptx: PtxModule, declared: Set<string>): boolean {
    if (!item.linkage) return true;
    const definition = this.#definitions.get(item.name);
    if (definition) {
      const isUsable =
        definition.item === item || shapeOf(item) === undefined || shapeOf(item) === shapeOf(definition.item);
      if (!isUsable)
        refuse(
          'INVALID_SOURCE',
          `'${item.name}' in '${input}' does not match its definition in '${definition.input}'.`,
        );
      return definition.item === item;
    }
    const isSupplied = item.kind === 'variable' ? item.space === 'shared' : isSystemCall(item.name);
    if (!isSupplied && ptx.items.some((other) => other !== item && mentions(other, item.name))) {
      refuse('INVALID_SOURCE', `Undefined reference to '${item.name}' in '${input}'.`);
    }
    const isFirst = isSupplied && !declared.has(item.name);
    declared.add(item.name);
    return isFirst;
  }
}

function namesIn({ items }: PtxModule, accepts: (item: Named) => boolean): string[] {
  return items.flatMap((item) => (isNamed(item) && accepts(item) ? item.name : []));
}

/** The sizes that a declaration and its definition must agree on. An array without a length fits any. */
function shapeOf(item: Named): string | undefined {
  const sizeOf = (variable: Variable): number => variableLayout(variable).byteCount;
  if (item.kind === 'variable') return item.dimensions.includes(null) ? undefined : String(sizeOf(item));
  return `${item.results.map(sizeOf)}(${item.params.map(sizeOf)})`;
}

function mentions(node: unknown, name: string, field = ''): boolean {
  if (typeof node !== 'object' || node === null) return node === name && symbolFields.has(field);
  return Object.entries(node).some(([key, value]) => mentions(value, name, Array.isArray(node) ? field : key));
}

/** A copy of an item, with new names and file numbers. */
function relocated(item: ModuleItem, renames: ReadonlyMap<string, string>, fileBase: number): ModuleItem {
  return mapLeaves(item, (leaf, field) => {
    if (typeof leaf === 'number') return field === 'file' || field === 'index' ? fileBase + leaf : leaf;
    return symbolFields.has(field) ? (renames.get(leaf) ?? leaf) : leaf;
  });
}
