import { bundle } from '../../tooling/tsup/index.ts';

export default bundle('main', 'gpu-process', 'lane', 'load/main');
