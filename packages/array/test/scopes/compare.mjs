// Holds the fused run of a program to its unfused run.

import { interpret } from './interpreter.mjs';

/**
 * @typedef {object} Failure
 * @property {string} kind The shrinker keeps to one kind, so that it does not wander to another fault.
 * @property {string} message
 */

/** @returns {Promise<Failure | undefined>} */
export async function failureOf(source, seed) {
  const unfused = await interpret(source, { isFused: false, seed });
  if (unfused.error) return thrown('unfused', unfused.error);
  const fused = await interpret(source, { isFused: true, seed });
  if (fused.error) return thrown('fused', fused.error);
  for (const [i, expected] of unfused.observations.entries()) {
    const difference = differenceOf(fused.observations[i], expected);
    if (difference) return { kind: 'the runs differ', message: `${expected.label}: ${difference}` };
  }
  return undefined;
}

function thrown(run, error) {
  return { kind: `the ${run} run throws ${error.code ?? error.name}`, message: error.stack };
}

const show = (number) => (Object.is(number, -0) ? '-0' : String(number));

/** How a fused observation differs from the unfused one, if it does. */
export function differenceOf(actual, { outcome, numbers = [], tolerance }) {
  if (actual.outcome !== outcome) return `fused gives ${actual.outcome}, and unfused gives ${outcome}.`;
  const isClose = (a, b) => tolerance && Number.isFinite(b) && Math.abs(a - b) <= tolerance * (1 + Math.abs(b));
  const wrong = [];
  for (let i = 0; i < numbers.length; i++) {
    if (!Object.is(actual.numbers[i], numbers[i]) && !isClose(actual.numbers[i], numbers[i])) wrong.push(i);
  }
  if (wrong.length === 0) return undefined;
  const start = wrong[0] < 8 ? 0 : wrong[0];
  const excerpt = (all) => Array.from(all.slice(start, start + 12), show).join(', ');
  return [
    `${wrong.length} of ${numbers.length} numbers differ in ${outcome}, the first at ${wrong[0]}. From ${start} on:`,
    `  fused    ${excerpt(actual.numbers)}`,
    `  unfused  ${excerpt(numbers)}`,
  ].join('\n');
}
