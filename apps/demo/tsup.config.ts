import { bundle } from '../../tooling/tsup/index.ts';

export default {
  ...bundle(),
  entry: {
    main: 'src/main.ts',
    worker: 'src/worker.ts',
    kmeans: 'src/kmeans.ts',
    mandelbrot: 'src/mandelbrot.ts',
    heat: 'src/heat/main.ts',
    'heat-worker': 'src/heat/worker.ts',
  },
};
