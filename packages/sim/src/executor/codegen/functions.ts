// The JavaScript functions around a routine's code.

import { type Piece, QUANTUM, type Sweep } from '../runtime/code.ts';
import { State } from '../runtime/thread.ts';

/** The cases of a `switch` on `pc`, which end a thread's turn with `break turn`, or its life with `break exit`. */
export interface Body {
  readonly cases: string;
  readonly variables: readonly string[];
  /** The expressions that `@0`, `@1` and so on stand for. */
  readonly uniforms: readonly string[];
}

function turnOf({ cases, variables }: Body, pc: string, frame: string): string {
  return `var ${[`pc=${pc}`, ...variables].join()};
    turn:{
      do switch(pc){${cases}\ndefault:${frame}.pc=pc;break turn}while(n<${QUANTUM});
      ${frame}.pc=pc
    }`;
}

const boundNamesIn = (source: string) => [...new Set(source.match(/\bk\d+/g))];

/** What is bound comes in as parameters, which unlike constants need no test that they have been set. */
function instantiate<T>(source: string, bound: readonly unknown[], prefix = ''): T {
  const names = boundNamesIn(source);
  const make = new Function(...names.map((name) => prefix + name), `'use strict';return ${source}`);
  return make(...names.map((name) => bound[Number(name.slice(1))]));
}

/** Compiles a part of a function, for one thread at a time. */
export function makePiece(body: Body, bound: readonly unknown[]): Piece {
  const cases = body.cases.replace(/@(\d+)/g, (_, id) => `(${body.uniforms[id]})`).replace(/\bT\b/g, 't');
  const source = `function piece(t,f,n){
    exit:{${turnOf({ ...body, cases }, 'f.pc', 'f')}return n}
    t.state=${State.exited};
    return n;
  }`;
  return instantiate(source, bound);
}

/**
 * Compiles a whole kernel with the loop over a warp's lanes inside it. A short kernel would otherwise spend a third of its
 * time on being called, and on reaching through each thread for what the warp has in common. One that keeps nothing in
 * its threads does not look them up at all.
 */
export function makeSweep(body: Body, bound: readonly unknown[]): Sweep {
  const uniforms = body.uniforms.map((expression, id) => `var u${id}=${expression};`);
  let cases = body.cases.replaceAll('@', 'u').replace(/\bt\.lane\b/g, 'lane');
  const usesThread = /\b(t(?!\.[xyz]\b)|f|w)\b/.test(cases);
  cases = cases.replace(/\bT\b/g, usesThread ? 't' : 'threads[lane]');
  if (!usesThread) {
    uniforms.push('var isRow=warp.isInOneRow?1:0,x=t.x|0,y=t.y|0,z=t.z|0;');
    const inRow = (axis: string) => (axis === 'x' ? 'x+lane|0' : axis);
    cases = cases.replace(/\bt\.([xyz])\b/g, (_, axis) => `(isRow!==0?${inRow(axis)}:threads[lane].${axis}|0)`);
  }
  // Inside nested loops, V8 sees that a bound object is a constant only if it was read before them.
  const constants = boundNamesIn(cases).map((name) => `var ${name}=_${name};`);
  const frame = usesThread ? 'f' : 'threads[lane].root';
  const source = `function sweep(warp,isFirst){
    var threads=warp.threads,t=threads[0],total=0,longest=0,stayed=0;
    ${[...constants, ...uniforms].join('')}
    for(var ready=warp.ready|0,lane=0,end=32-Math.clz32(ready);lane<end;lane++){
      if((ready>>lane&1)===0)continue;
      var n=0${usesThread ? ',t=threads[lane],f=t.root' : ''};
      exit:{
        ${turnOf({ ...body, cases }, `isFirst===true?0:${frame}.pc`, frame)}
        stayed|=1<<lane
      }
      total=total+n|0;
      if(n>longest)longest=n;
    }
    return warp.endTurn(total,longest,ready&~stayed);
  }`;
  return instantiate(source, bound, '_');
}
