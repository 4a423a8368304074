// Text as editors and shells save it. Lines keep their numbers.

import { bytesOf } from '@cu/base';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

/** WHATWG's "decode": UTF-8, or the encoding that a byte order mark names. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytesOf(bytes), 'utf-8');
}

/** The remedy for text with NUL characters, which UTF-16 has when it is read as UTF-8. */
export const nulAdvice = 'If it is UTF-16 without a byte order mark, save it with one, or as UTF-8.';

/** Text without what comes from how it was saved: a byte order mark, other line ends and spaces, a closing NUL. */
export function normalize(text: string): string {
  let end = text.length;
  while (text[end - 1] === '\0' || text[end - 1] === '\x1a') end--;
  return text
    .slice(text.startsWith('\ufeff') ? 1 : 0, end)
    .replace(/\r\n?/g, '\n')
    .replaceAll('\u00a0', ' ');
}
