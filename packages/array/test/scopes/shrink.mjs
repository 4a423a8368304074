// Makes a failing program smaller, for as long as it fails.

import { flatten, print, variablesIn } from './program.mjs';

/** The smallest program found for which `stillFails(source)` resolves to true, in at most `maxAttempts` calls. */
export async function shrink(program, stillFails, maxAttempts = 600) {
  const tried = new Set([print(program)]);
  let best = program;
  const attempt = async (change) => {
    const candidate = withoutOrphans(rewrite(best, change));
    const source = print(candidate);
    if (tried.has(source) || tried.size > maxAttempts) return false;
    tried.add(source);
    if (!(await stillFails(source))) return false;
    best = candidate;
    return true;
  };

  for (let before; before !== best; ) {
    before = best;
    // Statements go in runs of falling length. Those at the end go first, since nothing depends on them.
    for (let length = flatten(best).length >> 1; length > 0; length >>= 1) {
      for (let end = flatten(best).length; end > 0; end -= length) {
        const run = flatten(best).slice(Math.max(end - length, 0), end);
        const doomed = new Set(length === 1 ? run : run.filter(({ body }) => !body));
        await attempt((statement) => (doomed.has(statement) ? [] : undefined));
      }
    }
    for (let i = flatten(best).length - 1; i >= 0; i--) {
      const chosen = flatten(best)[i];
      for (const replacement of chosen ? replacementsOf(chosen) : []) {
        if (await attempt((statement) => (statement === chosen ? replacement : undefined))) break;
      }
    }
    for (const [result, operand] of resultsAndOperands(best)) await attempt(readingInstead(result, operand));
  }
  return best;
}

/** Each array with those that it was computed from. What a graph computes is left out: it needs the launch. */
function resultsAndOperands(program) {
  return flatten(program)
    .filter(({ text }) => !variablesIn(text).some((name) => name.startsWith('g')))
    .flatMap(({ text, defines = [] }) => {
      const operands = variablesIn(text).filter((name) => name.startsWith('v') && !defines.includes(name));
      return defines.flatMap((result) => operands.map((operand) => [result, operand]));
    })
    .reverse();
}

/** A change that reads and returns `operand` where the program did `result`. */
function readingInstead(result, operand) {
  const reread = (text) => text.replace(`({ ${result} }`, `({ ${operand} }`);
  const change = ({ text, simpler, body, returns, ...rest }) => ({
    ...rest,
    text: reread(text),
    simpler: simpler?.map(reread),
    body: body?.map(change),
    returns: returns && [...new Set(returns.map((name) => (name === result ? operand : name)))],
  });
  return change;
}

/** The lists of statements that might stand for one. */
function replacementsOf(statement) {
  const { simpler = [], returns = [], canUnwrap, body } = statement;
  return [
    ...(canUnwrap ? [body] : []),
    ...simpler.map((text, i) => [{ ...statement, text, simpler: simpler.slice(0, i) }]),
    ...returns.map((_, i) => [{ ...statement, returns: returns.toSpliced(i, 1) }]),
  ];
}

/** Puts the statements that `change` gives in the place of each for which it gives any. */
function rewrite(statements, change) {
  return statements.flatMap(
    (statement) =>
      change(statement) ?? (statement.body ? { ...statement, body: rewrite(statement.body, change) } : statement),
  );
}

/** Takes out all that uses a variable which nothing assigns any more. */
function withoutOrphans(program) {
  const defined = new Set(flatten(program).flatMap(({ defines = [] }) => defines));
  const isDefined = (name) => defined.has(name);
  const prune = (statements) =>
    statements
      .filter(({ text }) => variablesIn(text).every(isDefined))
      .map((each) =>
        each.body ? { ...each, body: prune(each.body), returns: each.returns?.filter(isDefined) } : each,
      );
  const pruned = prune(program);
  return flatten(pruned).length === flatten(program).length ? pruned : withoutOrphans(pruned);
}
