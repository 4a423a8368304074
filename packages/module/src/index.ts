export type { KernelArgument } from './arguments.ts';
export { Kernel, type LaunchOptions } from './kernel.ts';
export { type ImageOptions, Module } from './module.ts';
