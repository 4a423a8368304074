import { program } from '../../tooling/tsup/index.ts';

export default program('main');
