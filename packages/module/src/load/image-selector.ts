// Which of a module's images a device is offered, in what order, and what to say when it takes none.

import { type CudaError, cudaError, hasCode } from '@cu/base';
import type { ContextState } from '@cu/context/internal';
import { baselinePtx, laterPtx } from '@cu/ptx/internal';
import { describeImage, type Image } from '../images/image.ts';
import { imagesFor } from '../images/on-demand.ts';
import { versionOf } from '../images/ptx.ts';
import type { Source } from '../images/source.ts';

/** Errors that are about one image, so that another may do. */
const refusalCodes = [
  'CUDA_ERROR_NO_BINARY_FOR_GPU',
  'CUDA_ERROR_INVALID_IMAGE',
  'CUDA_ERROR_INVALID_SOURCE',
  'CUDA_ERROR_INVALID_PTX',
  'CUDA_ERROR_UNSUPPORTED_PTX_VERSION',
  'CUDA_ERROR_JIT_COMPILER_NOT_FOUND',
  'CUDA_ERROR_JIT_COMPILATION_DISABLED',
  'CUDA_ERROR_NOT_SUPPORTED',
] as const;

/** Bytes to try, and which of the source's images they are. */
export interface Offer {
  readonly index: number;
  readonly bytes: Uint8Array;
}

function runsOn(device: number, { kind, architecture, suffix }: Image): boolean {
  if (suffix === 'a') return architecture === device;
  const isSameMajor = Math.floor(architecture / 10) === Math.floor(device / 10);
  return architecture <= device && (isSameMajor || (kind === 'ptx' && suffix === ''));
}

/** Machine code before PTX, the newest first, and then the most specific. */
function byPreference(a: Image, b: Image): number {
  const specificity = ({ suffix }: Image): number => ['', 'f', 'a'].indexOf(suffix);
  return (
    Number(a.kind === 'ptx') - Number(b.kind === 'ptx') ||
    b.architecture - a.architecture ||
    specificity(b) - specificity(a)
  );
}

/** The newest PTX of a CUDA version. CUDA 12.6 brought none, so the rest of 12 is one behind. */
function ptxOf(major: number, minor: number): string {
  return `${major - 4}.${major === 12 && minor >= 6 ? minor - 1 : minor}`;
}

/** One load of a module into a context: try its `offer`, and report a failure to `refused`, until one is taken. */
export class ImageSelector {
  readonly source: Source;
  offer: Offer;
  readonly #context: ContextState;
  readonly #heading: readonly string[];
  readonly #device: number;
  readonly #offers = this.#offersInOrder();
  readonly #reasons: string[] = [];
  #offered = '';
  #last: CudaError | undefined;
  #isTooNew = false;

  /**
   * Throws if there is nothing to offer. `linked` is what the linker has made of a source that needs it, and is then the
   * only offer. `heading` starts the error for when the offers have run out.
   */
  constructor(source: Source, context: ContextState, linked?: Uint8Array, ...heading: string[]) {
    this.source = source;
    this.#context = context;
    this.#heading = heading;
    this.#device = context.architecture;
    this.offer = linked ? { index: 0, bytes: linked } : this.#offers.next().value;
  }

  /** Moves on to the next offer. Throws if there is none, or if no other image would fare better. */
  refused(error: unknown): void {
    if (this.source.link || !hasCode(error, ...refusalCodes)) throw error;
    this.#last = error;
    this.#reasons.push(`${this.#offered}: ${error.message}`);
    this.offer = this.#offers.next().value;
  }

  *#offersInOrder(): Generator<Offer, never> {
    const images = imagesFor(this.source, this.#device);
    const fitting = images.filter((image) => runsOn(this.#device, image)).sort(byPreference);
    // Where no PTX should do, the driver is offered some anyway, since its compiler's log names the obstacle.
    const lastResort = images
      .filter(({ kind }) => kind === 'ptx')
      .sort(byPreference)
      .slice(-1);
    for (const image of fitting.some(({ kind }) => kind === 'ptx') ? fitting : [...fitting, ...lastResort]) {
      const index = this.source.images.indexOf(image);
      this.#offered = `The ${describeImage(image)}`;
      yield { index, bytes: image.bytes };
      if (image.kind === 'ptx' && this.#wasTooNew()) yield* this.#asOlderPtx(image, index);
    }

    const device = `sm_${this.#device}`;
    const remedy = images.some((image) => image.kind === 'ptx' && runsOn(this.#device, image))
      ? []
      : [`Build it for this device (nvcc -arch=${device}), or add PTX for that or an older architecture.`];
    throw cudaError(
      this.#isTooNew ? 'CUDA_ERROR_UNSUPPORTED_PTX_VERSION' : (this.#last?.code ?? 'CUDA_ERROR_NO_BINARY_FOR_GPU'),
      ...this.#heading,
      `The device is ${device}, and the module has: ${images.map(describeImage).join(', ')}.`,
      ...this.#reasons,
      ...remedy,
    );
  }

  /** A compiler stamps its own version on PTX whatever the code needs, so most of it is good for older drivers too. */
  *#asOlderPtx(image: Image, index: number): Generator<Offer> {
    const driver = this.#context.cu.cuDriverGetVersion();
    const [major, minor] = [Math.floor(driver / 1000), (driver % 1000) / 10];
    const { version, restamp } = versionOf(image);
    const newest = ptxOf(major, minor);
    this.#isTooNew = true;
    this.#reasons.push(
      `The PTX has .version ${version}, and the driver (CUDA ${major}.${minor}) takes up to ${newest}.`,
    );
    for (const older of new Set([newest, baselinePtx])) {
      if (!this.#wasTooNew() || laterPtx(older, version) === older) continue;
      this.#offered = `Tried as .version ${older}`;
      yield { index, bytes: restamp(older) };
    }
  }

  #wasTooNew(): boolean {
    return this.#last?.code === 'CUDA_ERROR_UNSUPPORTED_PTX_VERSION';
  }
}
