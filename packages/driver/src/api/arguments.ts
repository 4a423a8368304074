// C trusts its caller. These checks come first on every backend, so that a wrong argument is an error and not a crash.

import { inspect } from 'node:util';
import { type CudaError, cudaError } from '@cu/base';
import { type DriverFunction, type FunctionName, functions, inputsOf } from './functions.ts';
import { isKernelNodeParams, isLaunchConfig } from './launch-config.ts';
import { fieldBytes, givenFields, mapFields, type StructLayout } from './layout.ts';
import { maxTensorRank, type Param, type Passing } from './params.ts';
import { isUint, isUint64 } from './unsigned.ts';

interface Rule {
  readonly expected: string;
  accepts(value: unknown, param: Param): boolean;
}

const isInt = (value: unknown): boolean => typeof value === 'number' && (value | 0) === value;
const isStruct = (value: unknown, param: Param): boolean => structFault(value, param) === undefined;

const uint64: Rule = { expected: 'a whole number from 0 to 2^53 - 1', accepts: isUint64 };
const hostMemory: Rule = { expected: 'a typed array', accepts: ArrayBuffer.isView };
const hexadecimal = (digits: number): Rule => ({
  expected: `${digits} hexadecimal digits`,
  accepts: (value) => typeof value === 'string' && value.length === digits && /^[\da-f]*$/.test(value),
});

const dimensions = ({ expected, accepts }: Rule): Rule => ({
  expected: `an array of at most ${maxTensorRank} numbers, each ${expected}`,
  accepts: (value, param) =>
    Array.isArray(value) && value.length <= maxTensorRank && [...value].every((item) => accepts(item, param)),
});
const uint: Rule = { expected: 'a whole number from 0 to 2^32 - 1', accepts: isUint };

const rules: Record<Passing, Rule> = {
  int: { expected: 'a 32-bit integer', accepts: isInt },
  uint,
  uint8: { expected: 'a whole number from 0 to 255', accepts: (value) => isUint(value) && (value as number) < 2 ** 8 },
  uint16: {
    expected: 'a whole number from 0 to 65535',
    accepts: (value) => isUint(value) && (value as number) < 2 ** 16,
  },
  int64: { expected: 'a safe integer', accepts: Number.isSafeInteger },
  int64s: {
    expected: 'an array of safe integers, or null',
    accepts: (value) => value === null || (Array.isArray(value) && [...value].every(Number.isSafeInteger)),
  },
  uint64,
  'uint64-by-reference': uint64,
  handle: { expected: 'a handle', accepts: (value) => value === null || isUint64(value) },
  handles: { expected: 'an array of handles', accepts: (value) => Array.isArray(value) && [...value].every(isUint64) },
  null: { expected: 'null', accepts: (value) => value === null },
  boolean: { expected: 'a boolean', accepts: (value) => typeof value === 'boolean' },
  float: { expected: 'a number', accepts: (value) => typeof value === 'number' },
  string: { expected: 'a string without NUL', accepts: (value) => typeof value === 'string' && !value.includes('\0') },
  'ipc-handle': hexadecimal(128),
  'unique-id': hexadecimal(256),
  'tensor-map': hexadecimal(256),
  dimensions32: dimensions(uint),
  dimensions64: dimensions(uint64),
  'launch-config': { expected: 'an object with the fields of a CUlaunchConfig', accepts: isLaunchConfig },
  'kernel-node': { expected: 'an object with the fields of KernelNodeParams', accepts: isKernelNodeParams },
  'host-source': hostMemory,
  'host-destination': hostMemory,
  'host-address': hostMemory,
  bytes: hostMemory,
  struct: { expected: 'an object with the fields of the C struct', accepts: isStruct },
  structs: {
    expected: 'an array of objects with the fields of the C struct',
    accepts: (value, param) => Array.isArray(value) && value.every((item) => isStruct(item, param)),
  },
};

/** Why `struct` cannot be given for `param`, if it cannot. */
function structFault(struct: unknown, param: Param): string | undefined {
  if (typeof struct !== 'object' || struct === null) return 'it is not an object';
  const layout = param.layout as StructLayout;
  const fields = givenFields(layout, struct);
  for (const [index, { path, offset, kind, value }] of fields.entries()) {
    if (!rules[kind].accepts(value, param)) return `${path} must be ${rules[kind].expected}`;
    const rival = fields
      .slice(0, index)
      .find((other) => other.offset < offset + fieldBytes(kind) && offset < other.offset + fieldBytes(other.kind));
    if (rival) return `${rival.path} and ${path} are in different members of one union`;
  }
  // The bounds are those of what C will see, whatever else the object has or inherits.
  return layout.overrun?.(mapFields(layout, struct, ({ value }) => value) as never);
}

/** The test that a value must pass to be given for `param`. */
export function acceptorOf({ passing }: Param): Rule['accepts'] {
  return rules[passing].accepts;
}

/** Whether one argument says how much of another is used, so that testing each by itself is not enough. */
export function hasExtent(inputs: readonly Param[]): boolean {
  return inputs.some(isSized) && inputs.some(isExtent);
}

const isSized = ({ passing }: Param): boolean =>
  passing.startsWith('host-') || passing === 'structs' || passing === 'handles';
const isExtent = ({ c }: Param): boolean => c === 'size_t';

/** Makes the check for the arguments of one function, which is the driver's unless its declaration is given. */
export function argumentCheck(
  name: string,
  declaration: DriverFunction = functions[name as FunctionName],
): (args: readonly unknown[]) => void {
  const inputs = inputsOf(declaration);
  const accepts = inputs.map(acceptorOf);
  const memoryIndex = inputs.findIndex(isSized);
  // The extent follows its memory. One before that is of something else, such as a workspace on the device.
  const extentIndex = inputs.findIndex((param, index) => index > memoryIndex && isExtent(param));

  return (args) => {
    for (let i = 0; i < inputs.length; i++) {
      const param = inputs[i] as Param;
      if (!accepts[i]?.(args[i], param)) throw wrongArgument(name, param, args[i]);
    }
    if (memoryIndex >= 0 && extentIndex >= 0) checkExtent(name, args[memoryIndex], args[extentIndex] as number);
  };
}

function wrongArgument(name: string, param: Param, value: unknown): CudaError {
  const given = inspect(value, { depth: 1, maxArrayLength: 4, maxStringLength: 40 });
  return cudaError(
    'CU_INVALID_ARGUMENT',
    `${name} needs ${rules[param.passing].expected} for "${param.name}", and was given ${given}.`,
    param.passing === 'struct' && `The trouble is that ${structFault(value, param)}.`,
  );
}

function checkExtent(name: string, memory: unknown, extent: number): void {
  const [available, unit] = Array.isArray(memory)
    ? [memory.length, 'items']
    : [(memory as ArrayBufferView).byteLength, 'bytes'];
  if (extent <= available) return;
  throw cudaError('CU_INVALID_ARGUMENT', `${name} was asked for ${extent} ${unit} of an array that has ${available}.`);
}
