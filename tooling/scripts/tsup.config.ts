import { bundle } from '../../tooling/tsup/index.ts';

export default bundle('test-sim', 'test-gpu', 'record', 'bundle-gpu', 'build-binaries', 'build-ptx');
