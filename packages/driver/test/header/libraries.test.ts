import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { cublasConstants } from '../../src/libraries/cublas.ts';
import { cufftConstants } from '../../src/libraries/cufft.ts';
import { tableOf } from '../../src/libraries/failure.ts';
import { ncclConfig, ncclConfigLayout, ncclConstants } from '../../src/libraries/nccl.ts';
import { describeUnless, missingCompiler } from '../tools.ts';
import { type Claim, constantClaims, passingClaims, signatureClaim, structClaims, symbolClaim } from './claims.ts';
import { findHeaders } from './headers.ts';
import { falseClaims } from './verdict.ts';

/** The libraries' headers include the runtime's, which a toolkit has in more than one package. */
const runtime = findHeaders('crt/host_config.h').map(({ path }) => dirname(dirname(path)))[0];

/** An older nccl.h declares bfloat16 only for a program that has included cuda_bf16.h. */
const defines = ['__CUDA_BF16_TYPES_EXIST__'];

const claim = (holds: string): Claim => ({ about: holds, holds });

describe.each([
  ['cublas', 'cublas_v2.h', 'cublasStatus_t', cublasConstants, 'CUBLAS_VER_MAJOR'],
  ['cufft', 'cufft.h', 'cufftResult', cufftConstants, 'CUFFT_VER_MAJOR'],
  ['nccl', 'nccl.h', 'ncclResult_t', ncclConstants, undefined],
] as const)('%s', (library, file, statusType, constants, majorMacro) => {
  const { functions, statuses, major } = tableOf(library);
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
      if (library === 'nccl') {
        // Ours is the start of a struct that grows, so only its size differs.
        const [, ...fields] = structClaims('ncclConfig_t', ncclConfigLayout);
        claims.push(...fields, claim(`sizeof(ncclConfig_t) >= ${ncclConfigLayout.byteCount}`));
        expect(header.text).toContain(`0x${ncclConfig({ blocking: true }).magic.toString(16)}`);
      }
      const wrong = signatureClaim({ symbol: rows[0][1].symbol, params: [] }, statusType);
      expect(falseClaims(header, [...claims, wrong], defines)).toEqual([wrong.about]);
    });
  });
});
