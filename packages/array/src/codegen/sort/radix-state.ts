// The memory that the kernels of one radix sort share. A tile learns where its elements go from the tiles before it, within
// the launch of a pass: the decoupled look-back of Adinets and Merrill's Onesweep.

import { loopWhile, type Pointer, select, type Value, variable, when } from '@cu/kernel';
import type { Word } from './keys.ts';
import { radix } from './radix-pass.ts';

type Count = Value<'uint64'>;

/** Room for a count of the tiles that have been taken in each pass. */
const ticketsLength = 32;
/** How many earlier tiles a thread asks at once. */
const windowLength = 4;
/** The low bits of a post say what it is. They grow from pass to pass, so nothing has to be cleared in between. */
const tagBits = 8;

/** How many uint64s the state has. They must be zeros at first. */
export function stateLength(rows: number, passes: number, tiles: number): number {
  return ticketsLength + rows * (passes + tiles) * radix;
}

/** In a kernel: the part of the state for one row. It has a number for each digit and pass, and then for each digit and tile. */
export class RowState {
  readonly #starts: Pointer<'uint64'>;
  readonly #posts: Pointer<'uint64'>;

  constructor(state: Pointer<'uint64'>, row: Word, passes: number, tiles: Word) {
    this.#starts = state.offset(ticketsLength).offset(row.to('uint64').mul(tiles.add(passes).to('uint64')).mul(radix));
    this.#posts = this.#starts.offset(passes * radix);
  }

  /** For each digit, how many elements of the row have a lower one in this pass. */
  startsOf(pass: Word): Pointer<'uint64'> {
    return this.#starts.offset(pass.mul(radix));
  }

  /** Posts that a tile has `count` elements with `digit`. */
  post(pass: Word, tile: Word, digit: Word, count: Word): void {
    this.#put(tile, digit, count.to('uint64'), countTagOf(pass));
  }

  /** After `post`: waits for the earlier tiles, and gives the place in the row of the first of those elements. */
  lookBack(pass: Word, tile: Word, digit: Word, count: Word): Count {
    const countTag = countTagOf(pass);
    const [place, left, isKnown] = [variable('uint64', 0), variable('uint32', tile), variable('bool', false)];
    loopWhile(
      () => left.ne(0).and(isKnown.not()),
      () => {
        const posts = Array.from({ length: windowLength }, (_, at) =>
          this.#postOf(left.max(at + 1).sub(at + 1), digit).at(0, { order: 'relaxed' }),
        );
        let goesOn = isKnown.not();
        for (const post of posts) {
          const tag = post.to('uint32').and(2 ** tagBits - 1);
          const counts = goesOn.and(tag.ge(countTag)).and(left.ne(0));
          place.set(place.add(select(counts, post.shr(tagBits), 0)));
          left.set(left.sub(counts.to('uint32')));
          isKnown.set(isKnown.or(counts.and(tag.gt(countTag))));
          goesOn = counts.and(isKnown.not());
        }
      },
    );
    when(isKnown.not(), () => place.set(place.add(this.startsOf(pass).at(digit))));
    this.#put(tile, digit, place.add(count.to('uint64')), countTag.add(1));
    return place.get();
  }

  #postOf(tile: Word, digit: Word): Pointer<'uint64'> {
    return this.#posts.offset(tile.to('uint64').mul(radix)).offset(digit);
  }

  #put(tile: Word, digit: Word, value: Count, tag: Word): void {
    this.#postOf(tile, digit).set(0, value.shl(tagBits).or(tag.to('uint64')), { order: 'relaxed' });
  }
}

/** The tag of a post that is a tile's own count. The next tag is that of the place after the tile's last such element. */
function countTagOf(pass: Word): Word {
  return pass.mulAdd(2, 1);
}
