export type { KernelArgument } from './arguments.ts';
export type { CompileOptions } from './compile/options.ts';
export { Kernel, type LaunchOptions } from './kernel.ts';
export { type ImageOptions, Module } from './module.ts';
