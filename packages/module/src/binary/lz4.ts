/** Fills `into` from one raw LZ4 block, and throws unless the block gives exactly that many bytes. */
export function decodeLz4(block: Uint8Array, into: Uint8Array): void {
  let from = 0;
  let to = 0;
  const check = (holds: boolean): void => {
    if (!holds) throw new RangeError('invalid LZ4 data');
  };
  const byte = (): number => {
    check(from < block.length);
    return block[from++] as number;
  };
  const lengthFrom = (nibble: number): number => {
    let length = nibble;
    for (let more = nibble === 15 ? 255 : 0; more === 255; length += more) more = byte();
    return length;
  };

  while (true) {
    const token = byte();
    const literals = lengthFrom(token >> 4);
    check(from + literals <= block.length && to + literals <= into.length);
    into.set(block.subarray(from, from + literals), to);
    from += literals;
    to += literals;
    if (to === into.length) return;

    const distance = byte() | (byte() << 8);
    const end = to + lengthFrom(token & 15) + 4;
    check(distance > 0 && distance <= to && end <= into.length);
    // A match may overlap what it writes, which repeats it.
    for (; to < end; to++) into[to] = into[to - distance] as number;
  }
}
