import { program } from '../../tooling/tsup/index.ts';

export default program('test-gpu', 'bundle-gpu', 'build-ptx');
