export { preset as default } from './tooling/testing/src/preset.ts';
