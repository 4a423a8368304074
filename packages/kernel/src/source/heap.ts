// Objects and lists. Those that were there before the trace are looked at, but no getter or proxy of theirs is run.

import { isProxy } from 'node:util/types';
import { ConstPointer } from '../language/pointer.ts';
import { TexelHandle } from '../language/textures.ts';
import { blockDim, blockIdx, gridDim, threadIdx } from '../language/threads.ts';
import { Value } from '../language/value.ts';
import { warp } from '../language/warp.ts';
import {
  type Abstract,
  type Atom,
  type Cell,
  type Compound,
  computed,
  computedFrom,
  handOver,
  nothing,
  only,
  pastTheEnd,
  Traced,
  union,
  unknown,
  unmarked,
} from './abstract.ts';
import type { Reading, Write } from './reading.ts';
import type { Scope } from './scope.ts';

/** The name of a property, or `undefined` if it is not known. */
export type Key = string | undefined;

/** Of a longer list, nothing is assumed about an entry whose key is not known. */
const maxEntries = 32;

/** A variable or property that was there before the trace. Code that is not read may assign it too. */
export function outerCell(value: Abstract): Cell {
  return { value, serial: 0 };
}

/** The atom for a real traced value or pointer. A texture or a surface counts as a pointer. */
export function tracedOf(value: unknown): Traced | undefined {
  if (hasProxy(value)) return undefined;
  if (value instanceof Value) return new Traced(value.type === 'bool' ? 'condition' : 'number');
  return value instanceof ConstPointer || value instanceof TexelHandle ? new Traced('pointer') : undefined;
}

/** Whether it is a proxy or inherits from one, whose traps `instanceof` would run. That of pointers is ours. */
function hasProxy(value: unknown): boolean {
  if (Object(value) !== value || value === ConstPointer.prototype) return false;
  return isProxy(value) || hasProxy(Object.getPrototypeOf(value));
}

/** The atom for something that was there before the trace. */
export function atomOf(reading: Reading, value: unknown): Atom {
  const atom = reading.atoms.get(value) ?? newAtom(value);
  reading.atoms.set(value, atom);
  return atom;
}

function newAtom(value: unknown): Atom {
  if (value === undefined) return nothing;
  if (Object(value) !== value) return { kind: 'literal', value };
  if (hasProxy(value) || tracedOf(value)) return unknown;
  const isList = Array.isArray(value);
  return { kind: 'compound', real: value as object, isList, cells: new Map(), rest: outerCell([]) };
}

/** The key that a value in brackets stands for. */
export function keyOf(value: Abstract): Key {
  const [atom] = value;
  return value.length === 1 && atom?.kind === 'literal' && typeof atom.value !== 'symbol' ? `${atom.value}` : undefined;
}

/** `object[key]` */
export function readProperty(object: Abstract, key: Key, scope: Scope): Abstract {
  const values = object.map((atom): Abstract => {
    if (atom.kind === 'compound') return readCompound(atom, key, scope);
    if (atom.kind === 'stale') return [atom];
    if (atom.kind === 'literal') return typeof atom.value === 'string' ? [computed] : [];
    if (atom.kind === 'computed' || (atom.kind === 'traced' && key === 'type')) return [computed];
    if (atom.kind === 'traced') scope.reading.mistakes.use([atom]);
    return [unknown];
  });
  return orUnknown(union(...values));
}

/** What a loop over `list` is given. */
export function elementsOf(list: Abstract, scope: Scope): Abstract {
  const values = list.map((atom): Abstract => {
    if (atom.kind === 'compound' && atom.isList) return seenFrom(scope, atom, contentsOf(atom, scope));
    if (atom.kind === 'stale') return [atom];
    escapeInto([atom], scope);
    return [unknown];
  });
  return union(...values);
}

/** The elements of a list one by one, if their count is known. */
export function itemsOf(list: Abstract, scope: Scope): Abstract[] | undefined {
  const [atom] = list;
  if (list.length !== 1 || atom?.kind !== 'compound' || atom.length === undefined) return undefined;
  return Array.from({ length: atom.length }, (_, index) => readCompound(atom, `${index}`, scope));
}

/** `object[key] = value` */
export function writeProperty(object: Abstract, key: Key, value: Abstract, write: Write): void {
  const { scope } = write;
  // Other libraries' variables are assigned like this. Here it would only add a property.
  if (
    /^(value|\d+)$/.test(key ?? '') &&
    object.length > 0 &&
    object.every((atom) => atom.kind === 'traced' && atom.sort !== 'pointer')
  ) {
    const remedy = 'Make it with variable(), and write v.set(x).';
    scope.reading.mistakes.report(write, 'assigns a property of a traced value', remedy);
  }
  for (const atom of unmarked(object)) {
    if (atom.kind !== 'compound') {
      escapeInto(value, scope);
      continue;
    }
    const cell = key === undefined ? undefined : cellOf(atom, key, scope);
    if (cell?.isAccessor) escapeInto(value, scope);
    else if (cell) scope.reading.assign(cell, value, write, object.length === 1);
    else if (key === undefined || (atom.isList && key === 'length')) {
      for (const each of atom.cells.values()) each.value = unmarked(each.value);
      atom.length = undefined;
      // A new length takes elements away, and a new index may leave holes.
      if (key) scope.reading.assign(atom.rest, [nothing], { ...write, operator: 'pop' }, false);
      else scope.reading.assign(atom.rest, atom.isList ? union(value, [pastTheEnd]) : value, write, false);
    } else {
      const added = { value: [nothing], serial: atom.rest.serial, region: atom.rest.region };
      atom.cells.set(key, added);
      atom.length = undefined;
      scope.reading.assign(added, value, write, object.length === 1);
    }
  }
}

/** Forgets which element of a list is where. */
export function shuffle(list: Compound, scope: Scope): void {
  scope.reading.widen(list.rest, contentsOf(list, scope));
  list.cells.clear();
  list.length = undefined;
}

/** All that an object or a list holds. */
export function contentsOf(compound: Compound, scope: Scope): Abstract {
  const { real, cells, rest } = compound;
  // Merely listing the keys of a large table is slow.
  const isShortList = Array.isArray(real) && real.length <= maxEntries;
  if (isShortList) for (let index = 0; index < real.length; index++) cellOf(compound, `${index}`, scope);
  scope.reading.step(cells.size);
  const unseen = real && !isShortList ? [unknown] : [];
  return union(unseen, rest.value, ...Array.from(cells.values(), ({ value }) => value));
}

/** An expression that can give nothing is in code that is not run this time, and may be anything another time. */
export function orUnknown(value: Abstract): Abstract {
  return unmarked(value).length > 0 ? value : [...value, unknown];
}

function readCompound(compound: Compound, key: Key, scope: Scope): Abstract {
  if (compound.isList && key === 'length') return computedFrom(only('stale', compound.rest.value));
  const cell = key === undefined ? undefined : cellOf(compound, key, scope);
  if (cell && compound.real && kernelProperty(compound.real)) return cell.value;
  if (cell) return seenFrom(scope, compound, union(cell.value, unmarked(compound.rest.value)));
  const others = key === undefined ? contentsOf(compound, scope) : compound.rest.value;
  return seenFrom(scope, compound, union(others, [compound.isList ? pastTheEnd : nothing]));
}

/** What another function has put in an object is handed over, as an argument is. */
function seenFrom(scope: Scope, compound: Compound, value: Abstract): Abstract {
  return compound.owner && scope.isWithin(compound.owner) ? value : handOver(value, compound.owner ?? compound);
}

function cellOf(compound: Compound, key: string, scope: Scope): Cell | undefined {
  const known = compound.cells.get(key);
  if (known || !compound.real) return known;
  const found = describe(compound.real, key);
  if (!found) return undefined;
  const cell = { ...outerCell([unknown]), isAccessor: !('value' in found) };
  compound.cells.set(key, cell);
  const { reading } = scope;
  const register = found.get && kernelProperty(compound.real);
  if (register) cell.value = [register];
  // Transpiled modules export through getters. The cell is there first, in case the getter reads itself.
  else if (found.get)
    cell.value = orUnknown(reading.call([atomOf(reading, found.get)], [], scope, { self: [compound] }));
  else if ('value' in found) cell.value = [atomOf(reading, found.value)];
  return cell;
}

/** An own or inherited property. The descriptor is empty for one that cannot be looked at. */
function describe(object: object | null, key: string): PropertyDescriptor | undefined {
  if (object === null) return undefined;
  try {
    return Object.getOwnPropertyDescriptor(object, key) ?? describe(Object.getPrototypeOf(object), key);
  } catch {
    // A module's export that has not been initialised throws.
    return {};
  }
}

/** What a getter of `threadIdx` or its like gives, if `object` is one of those. */
function kernelProperty(object: object): Traced | undefined {
  const hasRegisters = [threadIdx, blockIdx, blockDim, gridDim, warp].some((each) => each === object);
  return hasRegisters ? new Traced('number') : undefined;
}

/** Reads a call of code that is not read, which may do anything with what it is given. */
export function callUnknown(given: readonly Abstract[], scope: Scope): Abstract {
  escapeInto(union(...given), scope);
  return [unknown];
}

/** Notes that code which is not read has `value`: it may use it, change it, or call it any number of times. */
export function escapeInto(value: Abstract, scope: Scope, seen = new Set<Atom>()): void {
  const { reading } = scope;
  reading.effects++;
  reading.step(value.length);
  for (const atom of value) {
    if (seen.has(atom)) continue;
    seen.add(atom);
    if (atom.kind === 'traced') reading.mistakes.use([atom]);
    else if (atom.kind === 'closure') {
      reading.atAnyTime(() =>
        escapeInto(reading.call([atom], [], scope, { more: [unknown], isFromUnreadCode: true }), scope, seen),
      );
    } else if (atom.kind === 'compound') {
      for (const cell of [atom.rest, ...atom.cells.values()]) {
        // What was there before the trace holds only such things, unless the trace has added to it.
        const held = atom.real ? cell.value.filter((each) => each.kind !== 'compound' || !each.real) : cell.value;
        escapeInto(held, scope, seen);
      }
      if (!atom.real) reading.widen(atom.rest, [unknown]);
      atom.length = undefined;
    }
  }
}
