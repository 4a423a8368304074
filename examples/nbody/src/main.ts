import { parseArgs } from 'node:util';
import { cloud, energyOf, step } from './system.ts';

const { values } = parseArgs({
  options: {
    bodies: { type: 'string', default: '200' },
    steps: { type: 'string', default: '10' },
    help: { type: 'boolean', short: 'h' },
  },
});
if (values.help) {
  console.log(`Usage: node examples/nbody/dist/main.js [--bodies 200] [--steps 10]

Moves a cloud of bodies under gravity, and prints the speed and the change in energy.`);
  process.exit();
}
function countOf(name: Exclude<keyof typeof values, 'help'>): number {
  const value = Number(values[name]);
  if (Number.isInteger(value) && value >= 1) return value;
  throw new Error(`--${name} takes a positive whole number, not "${values[name]}".`);
}

const [count, steps] = [countOf('bodies'), countOf('steps')];
// Imported here, so that --help needs no GPU.
await import('@cu/context/autoinit');

const system = cloud(count);
const before = await energyOf(system);

const start = performance.now();
for (let i = 0; i < steps; i++) step(system, 0.01);
await system.bodies.context.done();
const seconds = (performance.now() - start) / 1000;

const after = await energyOf(system);
console.log(`${steps} steps of ${count} bodies: ${((steps * count ** 2) / seconds).toPrecision(3)} pairs a second`);
console.log(`The energy went from ${before.toFixed(6)} to ${after.toFixed(6)}`);
