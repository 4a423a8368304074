import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import type { LibraryDescriptor } from '../../src/libraries/descriptor.ts';
import { describeUnless, missingCompiler } from '../tools.ts';
import { type Claim, constantClaims, passingClaims, signatureClaim, symbolClaim } from './claims.ts';
import { findHeaders, type Header } from './headers.ts';
import { falseClaims } from './verdict.ts';

/** The libraries' headers include the runtime's, which a toolkit has in more than one package. */
const runtime = findHeaders('crt/host_config.h').map(({ path }) => dirname(dirname(path)))[0];

/** An older nccl.h declares bfloat16 only for a program that has included cuda_bf16.h. */
const defines = ['__CUDA_BF16_TYPES_EXIST__'];

export const claim = (holds: string): Claim => ({ about: holds, holds });

/** What a library's header is, and what else it should declare. */
interface LibraryHeader {
  readonly file: string;
  readonly statusType: string;
  /** By the prefix of their C names. */
  readonly constants: Record<string, Record<string, number>>;
  readonly majorMacro?: string;
  moreClaims?(header: Header): Claim[];
}

/** Holds a library's descriptor to every copy of NVIDIA's header that is installed. */
export function describeAgainstHeader(
  { functions, statuses, major }: LibraryDescriptor,
  { file, statusType, constants, majorMacro, moreClaims }: LibraryHeader,
): void {
  const headers = findHeaders(file).map((header) => ({ ...header, includes: runtime }));
  const missing =
    missingCompiler ?? (headers.length > 0 && runtime ? undefined : `${file} and the CUDA runtime's headers`);

  describeUnless(missing, `our declarations beside NVIDIA's ${file}`, () => {
    test.each(headers.map((header) => [header.path, header] as const))('%s', (_, header) => {
      const rows = Object.entries(functions);
      const isDue = ({ about }: Claim): boolean => !about.includes('Float8') || header.text.includes('ncclFloat8');
      const claims = [
        // These come first, because a claim of a signature takes away the macro of its name.
        ...rows.map(([name, row]) => symbolClaim(row.symbol.endsWith('_64') ? `${name}_64` : name, row)),
        ...rows.map(([, row]) => signatureClaim(row, row.returnsText ? 'const char *' : statusType)),
        ...rows.flatMap(([, row]) => passingClaims(row)),
        claim(`sizeof(${statusType}) == sizeof(int)`),
        ...constantClaims(Object.fromEntries(Object.entries(statuses).map(([name, [value]]) => [name, value]))),
        ...Object.entries(constants).flatMap(([prefix, group]) => constantClaims(group, prefix).filter(isDue)),
      ];
      if (major) {
        const type = `${statusType}(libraryPropertyType, int *)`;
        claims.push(claim(`__builtin_types_compatible_p(__typeof__(${major.symbol}), ${type}) && MAJOR_VERSION == 0`));
        claims.push(claim(`${majorMacro} - ${major.aheadOfCuda} >= 12`));
      }
      claims.push(...(moreClaims?.(header) ?? []));
      const wrong = signatureClaim({ symbol: rows[0][1].symbol, params: [] }, statusType);
      expect(falseClaims(header, [...claims, wrong], defines)).toEqual([wrong.about]);
    });
  });
}
