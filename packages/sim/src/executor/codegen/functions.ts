// The JavaScript functions around a routine's code.

import { type Piece, QUANTUM, type Sweep } from '../runtime/code.ts';
import { State } from '../runtime/thread.ts';

/** The cases of a `switch` on `pc`, which end a thread's turn with `break turn`, and the variables that they need. */
export interface Body {
  readonly cases: string;
  readonly variables: readonly string[];
}

/** The statement by which a thread exits. */
export const EXIT = `t.state=${State.exited};`;

function turnOf({ cases, variables }: Body, pc: string): string {
  return `var ${[`pc=${pc}`, ...variables].join()};
    turn:{
      do switch(pc){${cases}\ndefault:f.pc=pc;break turn}while(n<${QUANTUM});
      f.pc=pc
    }`;
}

function instantiate<T>(source: string, bound: readonly unknown[]): T {
  const constants = [...new Set(source.match(/\bk\d+/g))].map((name) => `const ${name}=bound[${name.slice(1)}];`);
  return new Function('bound', `'use strict';${constants.join('')}return ${source}`)(bound);
}

/** Compiles a part of a function, for one thread at a time. */
export function makePiece(body: Body, bound: readonly unknown[]): Piece {
  return instantiate(`function piece(t,f,n){${turnOf(body, 'f.pc')}return n}`, bound);
}

/**
 * Compiles a whole kernel with the loop over a warp's lanes inside it. A short kernel would otherwise spend a third of its
 * time on being called, and on reaching through each thread for what the warp has in common.
 */
export function makeSweep(body: Body, bound: readonly unknown[]): Sweep {
  const cases = body.cases
    .replaceAll(EXIT, 'exited|=bit;')
    .replaceAll('t.params.words', 'params')
    .replace(/\bt\.block\b/g, 'block')
    .replace(/\bt\.blockShape\b/g, 'shape');
  const source = `function sweep(warp,isFirst){
    var threads=warp.threads,block=warp.block,params=block.grid.params.words,shape=block.grid.launch.block;
    var total=0,longest=0,exited=0;
    for(var lanes=warp.ready;lanes!==0;lanes&=lanes-1){
      var bit=lanes&-lanes,t=threads[31-Math.clz32(bit)],f=t.root,n=0;
      ${turnOf({ ...body, cases }, 'isFirst?0:f.pc')}
      total=total+n|0;
      if(n>longest)longest=n;
    }
    return warp.endTurn(total,longest,exited);
  }`;
  return instantiate(source, bound);
}
