import { bundle } from '../../tooling/tsup/index.ts';

export default {
  ...bundle(),
  entry: {
    main: 'src/main.ts',
    ours: 'src/ours.ts',
    small: 'src/small/ours.ts',
    'small-worker': 'src/small/worker.ts',
    arrays: 'src/arrays/ours.ts',
    linalg: 'src/linalg/ours.ts',
    sparse: 'src/sparse/ours.ts',
    files: 'src/files/ours.ts',
    programs: 'src/programs/ours.ts',
    operations: 'src/operations/ours.ts',
    standard: 'src/standard/ours.ts',
    solvers: 'src/solvers/ours.ts',
    stats: 'src/stats/ours.ts',
    tensor: 'src/tensor/ours.ts',
    chart: 'src/chart/main.ts',
    garbage: 'src/garbage.ts',
    'queue-memory': 'src/queue-memory.ts',
    sim: 'src/sim/main.ts',
    'sim-measure': 'src/sim/measure.ts',
  },
};
