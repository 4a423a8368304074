import { JitInputType } from '@cu/driver';
import { print } from '@cu/ptx';
import { hex, refuse } from '../common/refusal.ts';
import { architectureOf } from '../contexts/profile.ts';
import { readImage } from '../modules/image.ts';
import { Link } from '../modules/linker.ts';
import type { Call } from '../state/call.ts';
import type { Handlers } from './handlers.ts';

function linkOf(call: Call, handle: number): Link {
  if (handle !== 0) call.requireInit();
  return (
    call.state.links.get(handle) ?? refuse('INVALID_HANDLE', `${hex(handle)} is no link of this simulated machine.`)
  );
}

/** The linker, which here joins PTX into PTX. */
export const linkCalls = {
  cuLinkCreate(call) {
    const architecture = architectureOf(call.current().device.profile);
    return call.state.links.add((handle) => new Link(handle, architecture)).handle;
  },

  cuLinkAddData(call, handle, type, image, name) {
    const link = linkOf(call, handle);
    if (!Object.values<number>(JitInputType).includes(type)) refuse('INVALID_VALUE', 'There is no such type of input.');
    if (type !== JitInputType.PTX) refuse('NO_BINARY_FOR_GPU', `The simulator links PTX only, and ${name} is not.`);
    link.add(name, readImage(image, link.architecture));
  },

  *cuLinkComplete(call, handle) {
    const bytes = Buffer.from(print(linkOf(call, handle).complete()));
    yield { kind: 'download', bytes };
    return bytes;
  },

  cuLinkDestroy(call, handle) {
    call.state.links.delete(linkOf(call, handle).handle);
  },
} satisfies Partial<Handlers>;
