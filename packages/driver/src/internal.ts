// For the other @cu packages only. Nothing here is promised to users.

export { argumentCheck } from './arguments.ts';
export { type BackendInternals, type DriverApi, internals, type LibraryAccount } from './backend.ts';
export { chosenLocator } from './choice.ts';
export type { Copy2D, Copy3D, PeerCopy3D } from './copy-structs.ts';
export { failureDescriber } from './failure.ts';
export { allocateForeign, detach, foreignBuffer, freeForeign, maxForeignBytes } from './foreign-memory.ts';
export { type DriverFunction, type FunctionName, functions, inputsOf } from './functions.ts';
export { copyHost, copyHostSync, expectWrites, touch } from './host-copy.ts';
export { givenFields, mapFields, type StructLayout } from './layout.ts';
export * from './libraries/cublas.ts';
export * from './libraries/cufft.ts';
export { codeOfStatus, libraryFailure, tableOf } from './libraries/failure.ts';
export * from './libraries/nccl.ts';
export { libraries } from './libraries/tables.ts';
export { LibraryLoader, type OpenLibrary } from './library-loader.ts';
export { searchLibrary } from './library-paths.ts';
export { hostAddress, hostPageBytes, koffi, libc, openForGood, viewAt } from './native.ts';
export { nativeVariable, setNativeVariable } from './native-environment.ts';
export type { Param } from './params.ts';
export { createSharedState, type SharedState } from './shared-state.ts';
export type { ArrayDescription, ResourceDescription, TextureDescription } from './texture-structs.ts';
