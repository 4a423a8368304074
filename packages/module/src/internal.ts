// For the other @cu packages only. Nothing here is promised to users.

export type { Code } from './code.ts';
export { chosenCache, isExposed } from './compile/cache.ts';
export { installAdvice } from './compile/choice.ts';
export { compile, compileSync, fingerprintOf } from './compile/compile.ts';
export type { CompilerInfo } from './compile/compiler.ts';
export { isSource } from './compile/sources.ts';
export { surveyCompilers } from './compile/survey.ts';
export { Dimensions, type Extent, type Geometry } from './geometry.ts';
export { type Launcher, launcherOf } from './launcher.ts';
export type { Loaded } from './loaded-kernel.ts';
export { type Slot, spanOf } from './params/slots.ts';
export { Plan } from './plan.ts';
export type { Source } from './source.ts';
