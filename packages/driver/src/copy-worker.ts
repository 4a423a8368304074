import { CopyBoard } from './copy-crew.ts';
import { setUpHelper } from './helper.ts';

setUpHelper((memory: SharedArrayBuffer) => new CopyBoard(memory)).serve();
