// The JSON of a .safetensors header, and of an index of shards.

import { invalidFile } from '../npy/source.ts';
import type { OpenFile } from './open-files.ts';

/** The limit of the safetensors package. */
export const maxJsonBytes = 100_000_000;

/** Whether a parsed value is a JSON object. */
export function isObject(value: unknown): value is Readonly<Record<string, unknown>> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Parses part of a file, which errors call `subject`. */
export async function readJson(file: OpenFile, subject: string, start: number, byteLength: number): Promise<unknown> {
  const remedy = 'Download or save it again, with the JSON in UTF-8.';
  if (byteLength > maxJsonBytes) {
    throw invalidFile(file, `${subject} has ${byteLength} bytes, and may have ${maxJsonBytes}`, remedy);
  }
  const bytes = await file.read(Buffer.alloc(byteLength), start);
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch (error) {
    const reason = (error as Error).message.replace(/\p{Cc}/gu, ' ');
    throw invalidFile(file, `${subject} is not valid JSON (${reason})`, remedy);
  }
}
