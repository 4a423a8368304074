import type { AddressOf, Initializer } from '@cu/ptx';
import { WINDOWS } from '../address-space.ts';
import { literalBits } from '../codegen/types.ts';
import { invalidPtx } from '../errors.ts';
import type { MemoryVariable, Scope } from '../symbols/scope.ts';

/** Writes a variable's first value into its zeroed memory. Every variable that it names must have been placed. */
export function initialize({ declaration, layout }: MemoryVariable, bytes: Uint8Array, scope: Scope): void {
  const { name, line, type, initializer } = declaration;
  const { scalarBytes, shape } = layout;

  const write = (value: Initializer, depth: number, offset: number, byteCount: number): void => {
    const length = shape[depth];
    if (value.kind === 'list') {
      if (length === undefined || value.elements.length > length) {
        throw invalidPtx(line, `${name} is given more values than it holds`);
      }
      const stride = byteCount / length;
      for (const [index, element] of value.elements.entries())
        write(element, depth + 1, offset + index * stride, stride);
      return;
    }
    if (length !== undefined) throw invalidPtx(line, `${name} is an array, so its values go in braces`);
    let bits = value.kind === 'addressOf' ? addressBits(value, scope, line) : literalBits(value, type);
    for (let byte = 0; byte < scalarBytes; byte++, bits >>= 8n) bytes[offset + byte] = Number(bits & 0xffn);
  };

  if (initializer) write(initializer, 0, 0, layout.byteCount);
}

function addressBits({ name, offset, mask }: AddressOf, scope: Scope, line: number): bigint {
  const meaning = scope.find(name);
  let address: bigint;
  if (meaning?.kind === 'function') {
    meaning.addressIsTaken = true;
    address = (BigInt(WINDOWS.code) << 32n) + BigInt(meaning.id);
  } else if (meaning?.kind === 'variable' && meaning.space === 'global') address = BigInt(meaning.address);
  else throw invalidPtx(line, `${name} is not a function, or a variable in global or constant memory`);
  return mask ? ((address + offset) & mask) / (mask & -mask) : address + offset;
}
