// Has the driver link the inputs of a module for one device, with the best image of each that it takes.

import type { ContextState } from '@cu/context/internal';
import { JitInputType, type LinkHandle } from '@cu/driver';
import { type DriverApi, internals } from '@cu/driver/internal';
import type { Archive, LinkInputs } from '../images/source.ts';
import { ImageSelector } from './image-selector.ts';

type LinkFunction = 'cuLinkCreate' | 'cuLinkAddData' | 'cuLinkComplete' | 'cuLinkDestroy';
type DriverCall = { [Name in LinkFunction]: [Name, ...Parameters<DriverApi[Name]>] }[LinkFunction];
/** Work that yields its driver calls, so that they can be made on this thread or on another. */
type Steps<Result> = Generator<DriverCall, Result, unknown>;

/** Links for a context's device, and blocks meanwhile. */
export function linkSync(inputs: LinkInputs, context: ContextState): Uint8Array {
  const steps = linkBest(inputs, context);
  let step = steps.next();
  while (!step.done) {
    const [name, ...args] = step.value;
    let result: unknown;
    try {
      result = context.withinSlow((cu) => Reflect.apply(cu[name], cu, args));
    } catch (error) {
      step = steps.throw(error);
      continue;
    }
    step = steps.next(result);
  }
  return step.value;
}

/** Links for a context's device, on another thread. */
export async function link(inputs: LinkInputs, context: ContextState): Promise<Uint8Array> {
  const { callAsync } = context.cu[internals];
  const make = async (call: DriverCall): Promise<unknown> =>
    context.whileOpen(() => Reflect.apply(callAsync, undefined, [context.handle, ...call]));
  const steps = linkBest(inputs, context);
  let step = steps.next();
  while (!step.done) {
    step = await make(step.value).then(
      (result) => steps.next(result),
      (error) => steps.throw(error),
    );
  }
  return step.value;
}

function* linkBest({ parts, archives }: LinkInputs, context: ContextState): Steps<Uint8Array> {
  const selectors = parts.map(
    (part) => new ImageSelector(part, context, undefined, `The linker refuses ${part.name}.`),
  );
  for (;;) {
    const image = yield* linkOnce(selectors, archives);
    if (image) return image;
  }
}

/** The driver does not promise that a link survives a refused input, so after a refusal the link is started again. */
function* linkOnce(selectors: readonly ImageSelector[], archives: readonly Archive[]): Steps<Uint8Array | undefined> {
  const handle = (yield ['cuLinkCreate']) as LinkHandle;
  try {
    for (const selector of selectors) {
      const { source, offer } = selector;
      const type = source.images[offer.index]?.kind === 'ptx' ? JitInputType.PTX : JitInputType.CUBIN;
      try {
        yield ['cuLinkAddData', handle, type, offer.bytes, source.name];
      } catch (error) {
        selector.refused(error);
        return undefined;
      }
    }
    for (const { type, bytes, name } of archives) yield ['cuLinkAddData', handle, type, bytes, name];
    return (yield ['cuLinkComplete', handle]) as Uint8Array;
  } finally {
    yield ['cuLinkDestroy', handle];
  }
}
