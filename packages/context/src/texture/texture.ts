import type { BufferDType as DType } from '@cu/base';
import { cannot, checkFlag, checkOptions, invalid, named } from '@cu/base';
import { AddressMode, FilterMode, ResourceType, TextureFlag, type TextureHandle } from '@cu/driver';
import type { TextureDescription } from '@cu/driver/internal';
import { boxOf, isShaped } from '../buffer/shaped-memory.ts';
import { shareOf } from '../ownership/holder.ts';
import type { Token } from '../ownership/token.ts';
import { defineViewKind, TexelView, ViewShare } from './texel-view.ts';
import { resourceOf, type TexelOptions, type TextureSource } from './texture-resource.ts';

const addressModes = {
  clamp: AddressMode.CLAMP,
  border: AddressMode.BORDER,
  wrap: AddressMode.WRAP,
  mirror: AddressMode.MIRROR,
};
const filterModes = { point: FilterMode.POINT, linear: FilterMode.LINEAR };

type Addressing = keyof typeof addressModes;

/** How a texture is read. One over a `DeviceBuffer` is fetched from by index, so it takes no options about coordinates. */
export interface TextureOptions extends TexelOptions {
  /** What lies outside, on all axes or on x, y and z. `clamp` by default; `wrap` and `mirror` need `normalizedCoordinates`. */
  readonly addressMode?: Addressing | readonly Addressing[];
  /** The channels of what `border` gives. Zeros by default, and always where integers are read. */
  readonly borderColor?: readonly number[];
  /** `point` by default. `linear` blends neighbours, with weights of 8 bits, and needs floats or `normalizedReads`. */
  readonly filter?: keyof typeof filterModes;
  /** Whether coordinates run from 0 to 1, and not from 0 to the size. */
  readonly normalizedCoordinates?: boolean;
  /** Whether 8-bit and 16-bit integers are read as floats from 0, or if signed from -1, to 1. */
  readonly normalizedReads?: boolean;
}

const textureKind = defineViewKind('texture', 'cuTexObjectDestroy');

const call = 'new Texture';
const coordinateKeys = ['addressMode', 'borderColor', 'filter', 'normalizedCoordinates'] as const;

/** The driver quietly ignores most settings that do not go together, so they are refused here. */
function describe(options: TextureOptions, dtype: DType, is1D: boolean): TextureDescription {
  const {
    addressMode = 'clamp',
    borderColor = [],
    filter = 'point',
    normalizedCoordinates = false,
    normalizedReads = false,
  } = options;
  for (const [key, value] of Object.entries({ normalizedCoordinates, normalizedReads })) {
    checkFlag(call, key, value);
  }
  const names: readonly unknown[] = Array.isArray(addressMode) ? addressMode : Array(3).fill(addressMode);
  if (names.length > 3) throw invalid(call, 'at most three axes for "addressMode"', addressMode);
  const modes = [0, 1, 2].map((axis) => named(call, addressModes, names[axis] ?? 'clamp', 'addressMode'));
  if (!Array.isArray(borderColor) || borderColor.length > 4 || borderColor.some((value) => typeof value !== 'number')) {
    throw invalid(call, 'up to four numbers for "borderColor"', borderColor);
  }
  const filterMode = named(call, filterModes, filter, 'filter');

  const givesFloats = dtype.startsWith('float') || normalizedReads;
  if (normalizedReads && !/int(8|16)$/.test(dtype)) {
    throw cannot(call, `normalize reads of ${dtype}`, 'That is for integers of 8 and 16 bits.');
  }
  if (filter === 'linear' && !givesFloats) {
    throw cannot(call, `filter ${dtype}`, 'Use a float type, or normalizedReads with integers of 8 or 16 bits.');
  }
  if (!givesFloats && borderColor.some((value) => value !== 0)) {
    throw cannot(
      call,
      `give ${dtype} a border other than 0`,
      'The driver takes the colour as floats: use floats, or normalizedReads.',
    );
  }
  // A 1D array is sampled as a 2D one at y = 0, where filtering would blend in half of the border.
  if (is1D) modes[1] = AddressMode.CLAMP;
  if (!normalizedCoordinates && (names.includes('wrap') || names.includes('mirror'))) {
    throw cannot(call, 'wrap or mirror coordinates that count texels', 'Pass normalizedCoordinates: true.');
  }
  const flags =
    (normalizedCoordinates ? TextureFlag.NORMALIZED_COORDINATES : 0) | (givesFloats ? 0 : TextureFlag.READ_AS_INTEGER);
  return { addressMode: modes, filterMode, flags, borderColor };
}

function create(source: TextureSource, options: TextureOptions = {}): ViewShare {
  checkOptions(call, options, [...coordinateKeys, 'normalizedReads', 'dtype', 'channels']);
  const { memory, dtype, resource } = resourceOf(call, source, options);
  const needless = resource.resType === ResourceType.LINEAR && coordinateKeys.find((key) => options[key] !== undefined);
  if (needless) {
    throw cannot(
      call,
      `apply "${needless}" to a DeviceBuffer or a vector, which is fetched from by index`,
      'Use a CudaArray, or PitchedBuffer.view(buffer, shape).',
    );
  }
  const description = describe(options, dtype, isShaped(source) && boxOf(source).placement.is1D === true);
  return ViewShare.over(textureKind, memory, ({ cu }) => cu.cuTexObjectCreate(resource, description, null));
}

/**
 * A kernel's way to sample memory: its `cudaTextureObject_t`. It belongs to the context of that memory and keeps it alive,
 * and launches that are given it are ordered as if they were given that memory.
 *
 * Options that do not go together throw `CU_INVALID_ARGUMENT`, where the driver would ignore them. `dtype` and
 * `channels` say how to see a buffer's bytes: `{ dtype: 'int32', channels: 2 }` fetches doubles for `__hiloint2double`.
 * A texture over a `DeviceBuffer` is read with `tex1Dfetch`, and one over a pitched buffer is 2D. A view must start on
 * a multiple of 512 bytes, and have a pitch that is a multiple of 32. A `CudaArray` must be whole. A launch in another
 * context throws `CU_WRONG_CONTEXT`, even with peer access.
 *
 * A texture can also sample a contiguous `NDArray` in place. A vector acts as a `DeviceBuffer`, and a matrix as a
 * pitched buffer. With `channels`, the array has one more axis at the end, for the channels.
 *
 * **On the simulator**
 *
 * The simulator runs `tex` for every kind of array, also with a level or gradients, and `suld.b` and `sust.b` with all
 * three boundary modes. Beside an H200, its filtered `float32` results were equal to the bit in all 148,167 fetches
 * compared, in 1D, 2D and 3D. Filtered halves and normalized integers can differ in the last of their 16 bits.
 *
 * A fetch that does not fit its texture's type or kind of array is a finding. So is a handle that is invalid, is
 * another context's, or whose object or memory has been destroyed. So is a `cuTexObjectCreate` of more texels than
 * their allocation holds.
 *
 * The simulator does not run `tld4`, `txq`, `suq`, `sured`, `sust.p`, or `tex` with offsets, a depth comparison or
 * `f16` results.
 */
export class Texture extends TexelView {
  /** What a kernel's parameters are checked against. */
  readonly dtype = 'texture';

  constructor(source: TextureSource, options?: TextureOptions);
  /** @internal */
  constructor(adopted: ViewShare);
  constructor(source: TextureSource | ViewShare, options?: TextureOptions) {
    super('Texture', source instanceof ViewShare ? source : create(source, options));
  }

  /** Becomes one more holder of the texture of a token from `share()` or `transfer()`, and of its context. */
  static adopt(token: Token<Texture>): Texture {
    return new Texture(ViewShare.adopt('Texture', token));
  }

  /** The `CUtexObject`, for native libraries. Work that is done through it is not seen. */
  get handle(): TextureHandle {
    return shareOf(this).pointer as TextureHandle;
  }
}
