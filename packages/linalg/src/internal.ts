// For the other @cu packages only. Nothing here is promised to users.

export { cublasLibrary } from './cublas/library.ts';
export { cufftLibrary } from './cufft/library.ts';
export { cusolverLibrary } from './cusolver/library.ts';
export { withArchitecture, withOverrides } from './target.ts';
