import { describeUnless } from '@cu/testing/tools';
import { expect, test } from 'vitest';
import { constantClaims, signatureClaim } from '../../../driver/test/header/claims.ts';
import { findHeaders } from '../../../driver/test/header/headers.ts';
import { falseClaims } from '../../../driver/test/header/verdict.ts';
import { missingCompiler } from '../../../driver/test/tools.ts';
import { NvrtcResult, nvrtcFunctions, passedAs } from '../../src/compile/nvrtc-functions.ts';

const headers = findHeaders('nvrtc.h');

describeUnless(
  missingCompiler ?? (headers.length > 0 ? undefined : 'nvrtc.h'),
  "our declarations beside NVIDIA's nvrtc.h",
  () => {
    test.each(headers)('$path has the same functions and results', (header) => {
      const rows = Object.entries(nvrtcFunctions);
      const signatures = rows.map(([symbol, types]) =>
        signatureClaim({ symbol, params: types.map((c) => ({ c })) }, 'nvrtcResult'),
      );
      const sizes = [...new Set(rows.flatMap(([, types]) => types))].map((type) => ({
        about: `${type} is passed as ${passedAs(type)}`,
        holds: `sizeof(${type}) == sizeof(${passedAs(type)})`,
      }));
      expect(falseClaims(header, [...signatures, ...sizes, ...constantClaims(NvrtcResult, 'NVRTC_')])).toEqual([]);
    });
  },
);
