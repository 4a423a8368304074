import { CopyBoard, type CrewOrders } from './copy-crew.ts';
import { setUpHelper } from './helper.ts';

const { board, idleMs } = setUpHelper(({ memory, idleMs }: CrewOrders) => ({ board: new CopyBoard(memory), idleMs }));
board.serve(idleMs);
