// For the other @cu packages only. Nothing here is promised to users.

export { BoundedCache } from './bounded-cache.ts';
export {
  expressionOf,
  findScript,
  isBundled,
  loadDependency,
  loadExternal,
  loadScript,
  type Script,
  startScript,
} from './bundling.ts';
export { callSite, hideLibraryFrames } from './call-site.ts';
export {
  cannot,
  checkFlag,
  checkInt32,
  checkOptions,
  checkSynchronous,
  checkWholeNumber,
  invalid,
  named,
  notConstructible,
  requireOptions,
  show,
} from './checks.ts';
export { cleanUp, unlessRefused, untilSettled } from './clean-up.ts';
export { blockUntil, nextTurn, now, pause } from './clock.ts';
export {
  type BufferDType,
  bufferDTypes,
  bytesPerElement,
  checkBufferDType,
  checkDType,
  type DType,
  type DTypeKind,
  dtypes,
  floatFormats,
  isHalf,
  isInteger,
  rangeOf,
} from './dtype.ts';
export { environment, homeFolder, launchesBlock } from './environment.ts';
export { CudaError, type CudaErrorCode, cudaError, hasCode, isFatal, messageOf } from './error.ts';
export { canSum, type Extent, extentsMeet, runsOf } from './extent.ts';
export { formatBytes } from './format-bytes.ts';
export { decodeHalf, decodeHalves, encodeHalf, encodeHalves, type Half } from './half.ts';
export {
  byteLengthOf,
  bytesOf,
  checkHostLength,
  type DTypeOf,
  dtypeOf,
  encodeElement,
  type HostArray,
  hostDType,
  viewAs,
} from './host-array.ts';
export { hasEnded, ownTask } from './os-thread.ts';
export { replaceFile } from './replace-file.ts';
export { type DriverErrorCode, nameOfResult, results } from './results.ts';
export { canPollBroadcasts, checkRuntime, runtime } from './runtime.ts';
export { checkSignal, onAbort, signalOf, unlessAborted } from './signal.ts';
export { bequeath, checkProtocol, inherited, protocol, singleton } from './singleton.ts';
export { describeThread, inBackground } from './thread.ts';
export { lostItsMemory, tokenType } from './token.ts';
export { warn, warnAndFail, warnDirectly } from './warnings.ts';
