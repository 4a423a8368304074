import type { Operand } from '@cu/ptx';

/** Every name in an operand. */
export function namesIn(operand: Operand): string[] {
  switch (operand.kind) {
    case 'name':
    case 'sum':
      return [operand.name];
    case 'address':
      return [...(operand.base === undefined ? [] : [operand.base]), ...operand.rest.flatMap(namesIn)];
    case 'vector':
    case 'arguments':
      return operand.elements.flatMap(namesIn);
    case 'pair':
      return [...namesIn(operand.first), ...namesIn(operand.second)];
    case 'not':
    case 'negate':
      return namesIn(operand.operand);
    case 'element':
      return [operand.name, ...namesIn(operand.index)];
    default:
      return [];
  }
}
