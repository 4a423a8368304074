import { bundle } from '../../tooling/tsup/index.ts';

// Bundling turns constants into variables, which V8 then loads on every access. `minifySyntax` puts their values in place.
export default { ...bundle('index', 'internal', 'register', 'connect', 'service'), minifySyntax: true };
