import { HostRegisterFlag } from '@cu/driver';
import { Refusal, refuse } from '../common/refusal.ts';
import { whereabouts } from '../common/whereabouts.ts';
import { ownedByContext, place } from '../state/allocating.ts';
import type { Handlers } from './handlers.ts';

const { PORTABLE, DEVICEMAP, READ_ONLY } = HostRegisterFlag;

/** Pinning host memory. Every context can use it, and it is unpinned when the one that registered it ends. */
export const hostMemoryCalls = {
  cuMemHostRegister(call, { address, shared }, byteCount, flags) {
    const context = call.current();
    const { registrations } = call.state;
    if (byteCount === 0) refuse('INVALID_VALUE', 'There must be at least one byte to register.');
    if (flags & ~(PORTABLE | DEVICEMAP | READ_ONLY)) refuse('INVALID_VALUE', 'There is no such flag for this memory.');
    const other = registrations.overlapping(address, byteCount);
    if (other) refuse('HOST_MEMORY_ALREADY_REGISTERED', `It overlaps ${other.byteCount} bytes of ${other.context}.`);

    const readOnly = (flags & READ_ONLY) !== 0;
    if (registrations.sharingPages(address, byteCount).some((other) => other.readOnly !== readOnly)) {
      refuse('INVALID_VALUE', 'It shares a page with registered memory, and only one of the two is READ_ONLY.');
    }
    const mapping = shared && ownedByContext(call, place(call, byteCount, { kind: 'host', bytes: shared }, context));
    const { site } = call.caller;
    const registration = { address, byteCount, context, readOnly, site, mapping };
    registrations.add(registration);
    context.own(registration, (by) => {
      registrations.delete(registration);
      if (mapping) context.end(mapping, by);
    });
  },

  *cuMemHostUnregister(call, { address }) {
    call.requireNoDeadContext();
    if (address === 0) refuse('INVALID_VALUE', 'The array is empty.');
    const registration = call.state.registrations.overlapping(address) ?? refuse('HOST_MEMORY_NOT_REGISTERED');
    if (registration.mapping?.isManaged) refuse('INVALID_VALUE', 'That is managed memory.');
    if (registration.address !== address) {
      refuse('INVALID_VALUE', `That is ${address - registration.address} bytes into what was registered.`);
    }
    yield* call.wait(registration.context.allWork());
    registration.context.end(registration, whereabouts(call.caller));
  },

  cuMemHostGetDevicePointer(call, { address }, flags) {
    call.current();
    if (flags !== 0) refuse('INVALID_VALUE', 'The flags must be 0.');
    const registration =
      call.state.registrations.overlapping(address) ?? refuse('INVALID_VALUE', 'It is not registered.');
    if (!registration.mapping) {
      throw new Refusal(
        'CU_SIM_UNSUPPORTED',
        'Simulated kernels run on another thread, which cannot reach an ArrayBuffer. Register a SharedArrayBuffer.',
      );
    }
    return registration.mapping.address + (address - registration.address);
  },
} satisfies Partial<Handlers>;
