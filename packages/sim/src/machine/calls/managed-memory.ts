import { AttachFlag, PointerAttribute } from '@cu/driver';
import { allocateForeign, detach, foreignBuffer, freeForeign, hostAddress, maxForeignBytes } from '@cu/driver/internal';
import { refuse } from '../common/refusal.ts';
import { ownedByContext, place } from '../state/allocating.ts';
import type { Call } from '../state/call.ts';
import type { Handlers } from './handlers.ts';
import { requireKnown } from './memory.ts';

const hostDevice = -1;

/** The address by which the current context reaches `pointer`. */
function devicePointerOf(call: Call, pointer: number): number {
  const allocation = call.allocation(pointer, 0);
  const context = call.top();
  if (context.destroyedBy) refuse('INVALID_CONTEXT', `The current context is ${context}, which has been destroyed.`);
  requireKnown(allocation, context, 'INVALID_VALUE');
  return pointer;
}

/**
 * Memory that the host and every device use. It takes none of a device's, as if it never left the host, and it is not
 * V8's, since the host's arrays over it may outlive the machine.
 */
export const managedMemoryCalls = {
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
