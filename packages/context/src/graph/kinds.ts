import { defineKind } from '../ownership/kind.ts';

/** The driver's graphs, before and after they are instantiated. */
export const graphKinds = {
  graph: defineKind({ name: 'graph', holdsRecordedWork: true, destroy: 'cuGraphDestroy' }),
  executable: defineKind({
    name: 'executable graph',
    holdsRecordedWork: true,
    weightBytes: 1 << 20,
    destroy: 'cuGraphExecDestroy',
  }),
};

/** It is not a `streamKind`, since to query it or to wait for it would invalidate its capture. */
export const captureStreamKind = defineKind({ name: 'capture stream', destroy: 'cuStreamDestroy' });
