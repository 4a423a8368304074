import { library } from '../../tooling/tsup/index.ts';

export default library('index', 'internal', 'off-thread-worker', 'copy-worker');
