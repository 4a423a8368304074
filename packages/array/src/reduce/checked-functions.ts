import { checked } from '@cu/kernel/internal';

/** A user's definition of a reduction or a scan, whose functions have the checks that a user's kernel has. */
export function withCheckedFunctions(call: string, definition: unknown): unknown {
  if (typeof definition !== 'object' || definition === null || Array.isArray(definition)) return definition;
  const properties: PropertyDescriptorMap = Object.getOwnPropertyDescriptors(definition);
  for (const name of ['map', 'combine', 'finish']) {
    const fn = Reflect.get(definition, name);
    if (typeof fn === 'function') properties[name] = { value: checked(`${call}'s ${name}`, fn) };
  }
  return Object.create(Object.getPrototypeOf(definition), properties);
}
