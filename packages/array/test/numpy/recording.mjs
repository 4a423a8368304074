import { readRecording } from './read-recording.mjs';

export const { inputs, cases, dataOf, inputsOf } = readRecording(new URL('cases.br', import.meta.url));
