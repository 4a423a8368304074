/** A parameter as an image declares it. A cubin gives only its place. */
export interface Param {
  readonly offset: number;
  readonly size: number;
  readonly name?: string;
  /** The PTX type without its dot. */
  readonly type?: string;
  readonly isArray?: boolean;
  readonly isPointer?: boolean;
}

/** A kernel's symbol, and how its arguments are packed. */
export interface KernelLayout {
  readonly name: string;
  readonly paramBytes: number;
  readonly params: readonly Param[];
  /** The only block that it can be launched with, if it has `.reqntid`. */
  readonly requiredBlock?: readonly [x: number, y: number, z: number];
  /** The bytes of a PTX image that hold its code. They start a line, and may hold more. */
  readonly textRange?: readonly [start: number, end: number];
  /** Whether in this image it waits for earlier work itself, and so may start before that has ended. */
  readonly mayStartEarly?: boolean | undefined;
}

/** One build of a module's code, which can be given to the driver as it is. */
export interface Image {
  readonly kind: 'ptx' | 'cubin';
  /** 90 for sm_90. */
  readonly architecture: number;
  /** `a` for code that only this architecture runs, `f` for code that only its family does. */
  readonly suffix: string;
  readonly bytes: Uint8Array;
  readonly kernels: readonly KernelLayout[];
  readonly variables: readonly string[];
}

/** Each kernel of these images, once. PTX says more of a parameter than a cubin does, so its layouts are preferred. */
export function layoutsOf(images: readonly Image[]): KernelLayout[] {
  const layouts = new Map<string, KernelLayout>();
  for (const image of images.toSorted((a, b) => Number(b.kind === 'ptx') - Number(a.kind === 'ptx'))) {
    for (const layout of image.kernels) if (!layouts.has(layout.name)) layouts.set(layout.name, layout);
  }
  return [...layouts.values()];
}

/** Such as `sm_90a`. */
export function architectureName({ architecture, suffix }: Image): string {
  return `sm_${architecture}${suffix}`;
}

/** Such as "cubin for sm_90". */
export function describeImage(image: Image): string {
  return `${image.kind === 'ptx' ? 'PTX' : 'cubin'} for ${architectureName(image)}`;
}
