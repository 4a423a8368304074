// For the other @cu packages only. Nothing here is promised to users.

// See context/facade.ts.
import './context.ts';

export { Abortable } from './context/abortable.ts';
export { isIdle } from './context/all-streams.ts';
export { ContextState } from './context/context-state.ts';
export { allContexts } from './context/contexts.ts';
export { withReclaim } from './context/out-of-memory.ts';
export { dereference, type Reference, redeem } from './context/redeem.ts';
export { Owned, Resource, Standalone } from './context/resource.ts';
export { graphKinds } from './graph/kinds.ts';
export { Allocation } from './memory/allocation.ts';
export { blockCacheOf } from './memory/block-cache.ts';
export { newReport } from './memory/check-pool.ts';
export { pinnedSpanOf } from './memory/pinned.ts';
export { Span, spanKey } from './memory/span.ts';
export { deferDisposal, Holder, holdKey, isHolder, type Origin, shareOf, shareOfArgument } from './ownership/holder.ts';
export { defineKind } from './ownership/kind.ts';
export type { LedgerEntry } from './ownership/ledger-entry.ts';
export { thread } from './ownership/thread.ts';
export { Profile } from './profile/profile.ts';
export type { ProfileRecord } from './profile/records.ts';
export { profileThread } from './profile/take.ts';
export { Access, type MemoryRegion } from './stream/access.ts';
export { streamsOf } from './stream/context-streams.ts';
export { current } from './stream/current.ts';
export { deferredWork, type Recorder } from './stream/deferred-work.ts';
export type { Marker } from './stream/marker.ts';
export { poll } from './stream/poller.ts';
export { type Caller, copyWork, nameByContents, profiling, type Work } from './stream/profiling.ts';
export type { PendingWork, StreamState } from './stream/stream-state.ts';
export { encodeTensorMap } from './texture/tensor-map.ts';
export { copy, fill } from './transfer/device-copy.ts';
export { Download } from './transfer/download.ts';
export { checkReadAs } from './transfer/halves.ts';
export { hostArrayOf, matchingHostArray } from './transfer/host-array.ts';
export { type Piece, stagingOf } from './transfer/staging.ts';
export { Upload } from './transfer/upload.ts';
