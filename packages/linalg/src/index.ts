export { type Engine, type EngineOptions, lastEngine } from './engine.ts';
