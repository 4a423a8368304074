import type { Operand } from '@cu/ptx';
import { carried, SurfaceAccess } from '../../builtins/surface-access.ts';
import { TextureFetch } from '../../builtins/texture-fetch.ts';
import { load, store, takeVectorLength } from '../../codegen/location.ts';
import { named, type Operation } from '../../codegen/operation.ts';
import { type InstructionRow, row } from '../../codegen/row.ts';
import { PRED, type Type, U32, U64 } from '../../codegen/types.ts';
import type { Geometry } from '../../interface.ts';
import { sampled } from '../../numbers/sampling.ts';

type TextureGeometry = Exclude<Geometry, 'linear'>;

/** Where an instruction's vector of coordinates has x, y, z and the layer. */
const PLACES: Record<TextureGeometry, readonly (number | undefined)[]> = {
  '1d': [0],
  '2d': [0, 1],
  '3d': [0, 1, 2],
  a1d: [1, undefined, undefined, 0],
  a2d: [1, 2, undefined, 0],
  cube: [0, 1, 2],
  acube: [1, 2, 3, 0],
};

/** Takes the geometry, and reads `[object, {coordinates}]` as the words of the handle, x, y, z and the layer. */
function locate(op: Operation, which: number, type: Type): { shape: TextureGeometry; words: string[] } {
  const shape = op.option(Object.keys(PLACES) as TextureGeometry[]) ?? op.unsupported();
  const address = op.operand(which);
  if (address.kind !== 'address' || address.base === undefined) op.invalid('needs [object, {coordinates}]');
  if (address.rest.length !== 1 || op.scope.find(address.base)?.kind !== 'register') {
    op.unsupported('a texture, sampler or surface reference');
  }
  const [vector] = address.rest as [Operand];
  const places = PLACES[shape];
  const fewest = places.filter((place) => place !== undefined).length;
  // The vector may be longer than the geometry needs, and a vector register is as long as it needs to be.
  const parts = op.elements(vector, vector.kind === 'vector' ? Math.max(fewest, vector.elements.length) : fewest);
  const { lo, hi } = op.read(named(address.base), U64);
  const words = [0, 1, 2, 3].map((axis) => {
    const part = parts[places[axis] ?? -1];
    return part ? op.word(part, axis === 3 ? U32 : type) : '0';
  });
  return { shape, words: [lo, hi, ...words] };
}

function tex(op: Operation, coordinateType: Type): void {
  // Without mipmaps there is one level, whatever the level of detail or the gradients say.
  const levelOperands = { base: 0, level: 1, grad: 2 }[op.option(['base', 'level', 'grad']) ?? 'base'];
  if (op.instruction.operands.length > 2 + levelOperands) op.unsupported('tex with an offset or a depth comparison');
  fetchTexels(op, coordinateType);
}

function tld4(op: Operation, coordinateType: Type): void {
  if (op.instruction.operands.length > 2 || !op.modifiers.includes('2d')) op.unsupported();
  fetchTexels(op, coordinateType, op.choose({ r: 0, g: 1, b: 2, a: 3 }));
}

function fetchTexels(op: Operation, coordinateType: Type, gatheredChannel?: number): void {
  const type = op.otherType();
  if (!['u32', 's32', 'f32'].includes(type.name) || !op.flag('v4')) op.unsupported();
  const { shape, words } = locate(op, 1, coordinateType);
  const fetch = new TextureFetch(shape, coordinateType.isFloat, type.isFloat, op.instruction.line, gatheredChannel);
  op.code.emit(`${op.code.bind(fetch)}.run(t,${words.join()});`);
  const [result, isResident] = op.pair(0);
  for (const [channel, part] of op.elements(result, 4).entries()) {
    op.write(part, type, `${op.code.bind(sampled)}[${channel}]`);
  }
  op.write(isResident, PRED, '1');
}

function surface(kind: 'read' | 'write'): InstructionRow['emit'] {
  return (op, type) => {
    if (!op.flag('b')) op.unsupported();
    op.ignore(/^(ca|cg|cs|cv|wb|wt)$/);
    const length = takeVectorLength(op);
    const boundary = op.option(['trap', 'clamp', 'zero']) ?? 'trap';
    const [data, address] = kind === 'read' ? [0, 1] : [1, 0];
    const { words } = locate(op, address, U32);
    const byteCount = (type.bits / 8) * length;
    if (byteCount > 16) op.invalid('moves more than 16 bytes');
    const access = new SurfaceAccess(kind, boundary, byteCount, op.instruction.line);
    const run = `${op.code.bind(access)}.run(t,${words.join()});`;
    const view = op.code.bind(carried[Math.min(type.bits, 32) as keyof typeof carried]);
    const cells = { view, index: '0', mayBeLocal: false };

    if (kind === 'read') op.code.emit(run);
    for (const [index, part] of op.elements(data, length).entries()) {
      if (kind === 'read') op.write(part, type, load(op, cells, type, index));
      else store(op, cells, type, op.read(part, type), index);
    }
    if (kind === 'write') op.code.emit(run);
  };
}

/** Reads of textures, and loads and stores of surfaces. */
export const TEXTURE_ROWS: InstructionRow[] = [
  row('tex', 's32 f32', [2, 6], tex),
  row('tld4', 'f32', [2, 5], tld4),
  row('suld', 'b8 b16 b32 b64', 2, surface('read')),
  row('sust', 'b8 b16 b32 b64', 2, surface('write')),
];
