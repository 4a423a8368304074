// Reads the left side of an assignment or a declaration, and a function's parameters.

import type { Pattern } from 'acorn';
import { type Abstract, nothing, union } from './abstract.ts';
import { callUnknown } from './calls.ts';
import { evaluate, keyAt } from './expressions.ts';
import { elementsOf, readProperty, writeProperty } from './heap.ts';
import type { Write } from './reading.ts';

/** Assigns `value` to the names and properties of a pattern. */
export function bind(target: Pattern, value: Abstract, write: Write): void {
  const { scope } = write;
  const { reading } = scope;
  switch (target.type) {
    case 'Identifier': {
      const cell = scope.lookUp(target.name);
      // A declaration finds its variable empty, and is no effect.
      if (cell.value.length === 0) cell.value = value;
      else reading.assign(cell, value, write);
      break;
    }
    case 'MemberExpression':
      writeProperty(evaluate(target.object, scope), keyAt(target.property, target.computed, scope), value, write);
      break;
    case 'AssignmentPattern': {
      const fallback = reading.maybe(() => evaluate(target.right, scope));
      const given = value.filter((atom) => atom !== nothing);
      bind(target.left, union(given, fallback), write);
      break;
    }
    case 'ArrayPattern':
      for (const [index, element] of target.elements.entries()) {
        if (element?.type === 'RestElement') {
          bind(element.argument, [reading.listOf(scope.frame.node, elementsOf(value, scope))], write);
        } else if (element) bind(element, elementAt(value, index, write), write);
      }
      break;
    case 'ObjectPattern':
      for (const each of target.properties) {
        if (each.type === 'RestElement') bind(each.argument, callUnknown([value], scope), write);
        else bind(each.value, readProperty(value, keyAt(each.key, each.computed, scope), scope), write);
      }
      break;
  }
}

function elementAt(value: Abstract, index: number, { scope }: Write): Abstract {
  const isList = value.every((atom) => atom.kind === 'compound' && atom.isList);
  return isList ? readProperty(value, `${index}`, scope) : union(elementsOf(value, scope), [nothing]);
}
