import { expect } from 'vitest';
import {
  NcclDataType,
  NcclRedOp,
  NcclState,
  ncclConfig,
  ncclConfigLayout,
  ncclLibrary,
} from '../../src/libraries/nccl.ts';
import { structClaims } from './claims.ts';
import { claim, describeAgainstHeader } from './library.ts';

describeAgainstHeader(ncclLibrary, {
  file: 'nccl.h',
  statusType: 'ncclResult_t',
  constants: { nccl: { ...NcclDataType, ...NcclRedOp, ...NcclState } },
  moreClaims(header) {
    expect(header.text).toContain(`0x${ncclConfig({ blocking: true }).magic.toString(16)}`);
    // Ours is the start of a struct that grows, so only its size differs.
    const [, ...fields] = structClaims('ncclConfig_t', ncclConfigLayout);
    return [...fields, claim(`sizeof(ncclConfig_t) >= ${ncclConfigLayout.byteCount}`)];
  },
});
