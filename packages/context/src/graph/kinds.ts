import type { GraphExecHandle, GraphHandle, StreamHandle } from '@cu/driver';
import { defineKind } from '../ownership/kind.ts';

/** The driver's graphs, before and after they are instantiated. */
export const graphKinds = {
  graph: defineKind({
    name: 'graph',
    holdsRecordedWork: true,
    destroy: (cu, { handle }) => cu.cuGraphDestroy(handle as GraphHandle),
  }),
  executable: defineKind({
    name: 'executable graph',
    holdsRecordedWork: true,
    weightBytes: 1 << 20,
    destroy: (cu, { handle }) => cu.cuGraphExecDestroy(handle as GraphExecHandle),
  }),
};

/** It is not a `streamKind`, since to query it or to wait for it would invalidate its capture. */
export const captureStreamKind = defineKind({
  name: 'capture stream',
  destroy: (cu, { handle }) => cu.cuStreamDestroy(handle as StreamHandle),
});
