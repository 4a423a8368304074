import { bundle } from '../../tooling/tsup/index.ts';

export default bundle('index', 'internal', 'off-thread-worker', 'host-memory/copy-worker');
