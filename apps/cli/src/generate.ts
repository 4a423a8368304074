// The text of the module that `cu build` writes. All that comes from the user goes into it as string literals.

import { deflateSync, inflateSync } from 'node:zlib';
import { type ImageOptions, type KernelInfo, Module } from '@cu/module';
import type { Source } from '@cu/module/internal';

/** Raise it whenever the output changes its shape, so that older output counts as stale. */
const format = 1;

const literal = (value: unknown): string => JSON.stringify(value);
const inComment = (text: string): string => text.replace(/[\p{Cc}\u2028\u2029]/gu, ' ').replaceAll('*/', '* /');

/** What output records of its inputs. */
export function stampOf(fingerprint: string | undefined): string {
  return `${format}-${fingerprint ?? 'unknown'}`;
}

/** The stamp in a file's text, if `cu build` wrote it. */
export function stampIn(text: string): string | undefined {
  return /^\/\/ cu build inputs: (\S+)/m.exec(text)?.[1];
}

/** What output embeds. The rest of its text follows from this. */
export interface Contents extends Required<ImageOptions> {
  /** Each is deflated, and in base64. */
  readonly images: readonly string[];
}

/** What the output of a build embeds. */
export function contentsOf({ name, images, mangled, aliases }: Source): Contents {
  return {
    images: images.map(({ bytes }) => deflateSync(bytes).toString('base64')),
    name,
    mangled: Object.fromEntries(mangled),
    aliases: Object.fromEntries(aliases),
  };
}

/** The text of a module. */
export function generate(contents: Contents, stamp: string): { text: string; kernelCount: number } {
  const { images, name, mangled, aliases } = contents;
  const inflated = images.map((image) => inflateSync(Buffer.from(image, 'base64')));
  const { kernels } = Module.fromImages(inflated, { name, mangled, aliases });
  const entries = kernels.map((kernel) => {
    const { symbol, signature, declaration } = kernel;
    const args = signature ? [symbol, signature] : [symbol];
    const key = keyOf(kernel, kernels, aliases);
    // In an object literal, only a computed `__proto__` is a property.
    const property = key === '__proto__' ? `[${literal(key)}]` : literal(key);
    return `  /** ${inComment(declaration)} */\n  ${property}: code.kernel(${args.map(literal).join(', ')}),`;
  });

  const text = `// Generated from ${inComment(name)} by \`cu build\`. Do not edit.
// cu build inputs: ${stamp}

import { Buffer } from "node:buffer";
import { inflateSync } from "node:zlib";
import { Module } from "@cu/module";

const images = [
${images.map((image) => `  ${literal(image)},`).join('\n')}
];

const code = Module.fromImages(
  images.map((image) => inflateSync(Buffer.from(image, "base64"))),
  ${literal({ name, mangled, aliases })},
);

export { code as module };

export const kernels = {
${entries.sort().join('\n')}
} as const;
`;
  return { text, kernelCount: kernels.length };
}

/** An instance is called what `--instantiate` called it, and an overload by its whole declaration. */
function keyOf(kernel: KernelInfo, all: readonly KernelInfo[], aliases: Record<string, string>): string {
  const [alias] = Object.entries(aliases).find(([, symbol]) => symbol === kernel.symbol) ?? [];
  const isOverloaded = all.some((other) => other !== kernel && other.name === kernel.name);
  return alias ?? (isOverloaded ? kernel.declaration : kernel.name);
}
