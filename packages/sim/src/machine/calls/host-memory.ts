import { AttachFlag, HostRegisterFlag, PointerAttribute } from '@cu/driver';
import { allocateForeign, detach, foreignBuffer, freeForeign, hostAddress, maxForeignBytes } from '@cu/driver/internal';
import { Refusal, refuse } from '../common/refusal.ts';
import { whereabouts } from '../common/whereabouts.ts';
import { ownedByContext, place } from '../state/allocating.ts';
import type { Call } from '../state/call.ts';
import type { Handlers } from './handlers.ts';
import { requireKnown } from './memory.ts';

const { PORTABLE, DEVICEMAP, READ_ONLY } = HostRegisterFlag;
const hostDevice = -1;

/** The address by which the current context reaches `pointer`. */
function devicePointerOf(call: Call, pointer: number): number {
  const allocation = call.allocation(pointer, 0);
  const context = call.top();
  if (context.destroyedBy) refuse('INVALID_CONTEXT', `The current context is ${context}, which has been destroyed.`);
  requireKnown(allocation, context, 'INVALID_VALUE');
  return pointer;
}

/** Pinned and managed memory. Every context can use it, and it ends with the one that registered or allocated it. */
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

  // Managed memory takes none of a device's, as if it never left the host. It is not V8's, since the host's arrays
  // over it may outlive the machine.
  cuMemAllocManaged(call, byteCount, flags) {
    if (flags !== AttachFlag.GLOBAL && flags !== AttachFlag.HOST) {
      refuse('INVALID_VALUE', 'The flags must be GLOBAL or HOST.');
    }
    if (byteCount === 0) refuse('INVALID_VALUE', 'cuMemAllocManaged needs at least one byte.');
    const context = call.current();
    const address = byteCount > maxForeignBytes ? 0 : allocateForeign(byteCount);
    if (address === 0) refuse('OUT_OF_MEMORY', `One simulated allocation holds at most ${maxForeignBytes} bytes.`);

    const buffer = foreignBuffer(address, byteCount);
    const mapping = place(call, byteCount, { kind: 'host', bytes: new Uint8Array(buffer), isManaged: true }, context);
    // So that a copy which is given the host's address goes in stream order.
    const registration = { address, byteCount, context, readOnly: false, mapping };
    const { registrations } = call.state;
    registrations.add(registration);
    mapping.onRelease = () => {
      registrations.delete(registration);
      if (detach(buffer)) freeForeign(address);
    };
    return ownedByContext(call, mapping).address;
  },

  cuMemPrefetchAsync(call, pointer, byteCount, device, handle) {
    const stream = call.uncapturedStream(handle);
    if (byteCount === 0) refuse('INVALID_VALUE', 'There must be at least one byte to move.');
    if (pointer === 0) refuse('INVALID_VALUE', 'The address is NULL.');
    if (device !== hostDevice) call.device(device);
    const allocation = call.allocation(pointer, byteCount);
    if (!allocation.isManaged) refuse('INVALID_VALUE', `That is ${allocation}, which is not managed.`);
    call.enqueue(stream);
  },

  cuPointerGetAttribute(call, attribute, pointer) {
    call.requireInit();
    if (attribute === PointerAttribute.DEVICE_POINTER) return devicePointerOf(call, pointer);
    const { origin, address } = call.allocation(pointer, 0);
    if (attribute !== PointerAttribute.HOST_POINTER) refuse('INVALID_VALUE', 'That attribute is not simulated.');
    if (origin.kind !== 'host') refuse('INVALID_VALUE', 'The host cannot reach that memory.');
    return hostAddress(origin.bytes) + (pointer - address);
  },
} satisfies Partial<Handlers>;
