// Deflate (RFC 1951). A browser's own decompressor does not say where a stream ends, which a bundle's reader must know.

import { demand } from "./problems.mjs";

const LENGTH_ORDER = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];
const sound = (condition) => demand(condition, "bundle.malformed", "A member does not unpack to what is stated.");

/** A Huffman code: how many symbols have each length, and the symbols in the order of their codes. */
function huffman(lengths, mayBeSingle) {
  const counts = new Array(16).fill(0);
  for (const length of lengths) if (length) counts[length]++;
  const symbols = [...lengths.keys()].filter((at) => lengths[at]).sort((a, b) => lengths[a] - lengths[b]);
  const unused = counts.reduce((left, count, length) => left - count * 2 ** (15 - length), 2 ** 15);
  sound(unused === 0 || (mayBeSingle && symbols.length === counts[1] && symbols.length <= 1));
  return { counts, symbols };
}

const FIXED = [
  huffman(Array.from({ length: 288 }, (_, at) => (at < 144 ? 8 : at < 256 ? 9 : at < 280 ? 7 : 8))),
  huffman(new Array(32).fill(5)),
];

/** Unpack all of `data` to exactly `size` bytes. */
export function inflate(data, size) {
  const out = new Uint8Array(size);
  let [position, written] = [0, 0];

  function bit() {
    sound(position >>> 3 < data.length);
    return (data[position >>> 3] >> (position++ & 7)) & 1;
  }

  function bits(count) {
    let value = 0;
    for (let at = 0; at < count; at++) value |= bit() << at;
    return value;
  }

  function symbol({ counts, symbols }) {
    for (let length = 1, code = 0, before = 0; ; length++) {
      sound(length < 16);
      code = code * 2 + bit();
      if (code < counts[length]) return symbols[before + code];
      code -= counts[length];
      before += counts[length];
    }
  }

  function storedBlock() {
    position = (position + 7) & ~7;
    const length = bits(16);
    sound((length ^ bits(16)) === 0xffff);
    const start = position >>> 3;
    sound(start + length <= data.length && written + length <= size);
    out.set(data.subarray(start, start + length), written);
    position += 8 * length;
    written += length;
  }

  function dynamicCodes() {
    const [literals, distances, listed] = [bits(5) + 257, bits(5) + 1, bits(4) + 4];
    const first = new Array(19).fill(0);
    for (const at of LENGTH_ORDER.slice(0, listed)) first[at] = bits(3);
    const [code, lengths] = [huffman(first), []];
    while (lengths.length < literals + distances) {
      const read = symbol(code);
      sound(read !== 16 || lengths.length > 0);
      const times = read < 16 ? 1 : read === 16 ? 3 + bits(2) : read === 17 ? 3 + bits(3) : 11 + bits(7);
      lengths.push(...new Array(times).fill(read < 16 ? read : read === 16 ? lengths.at(-1) : 0));
    }
    sound(literals <= 286 && distances <= 30 && lengths.length === literals + distances);
    return [huffman(lengths.slice(0, literals), true), huffman(lengths.slice(literals), true)];
  }

  function codedBlock([literals, distances]) {
    for (let read; (read = symbol(literals)) !== 256; ) {
      sound(read <= 285 && written < size);
      if (read < 256) {
        out[written++] = read;
        continue;
      }
      const [step, more] = [read - 257, (read - 261) >> 2];
      const length = step < 8 ? 3 + step : step === 28 ? 258 : 3 + ((4 + (step & 3)) << more) + bits(more);
      const far = symbol(distances);
      const distance = far < 4 ? 1 + far : 1 + ((2 + (far & 1)) << ((far >> 1) - 1)) + bits((far >> 1) - 1);
      sound(far < 30 && distance <= written && written + length <= size);
      for (const end = written + length; written < end; written++) out[written] = out[written - distance];
    }
  }

  for (let last = 0; !last; ) {
    last = bit();
    const kind = bits(2);
    sound(kind !== 3);
    if (kind === 0) storedBlock();
    else codedBlock(kind === 1 ? FIXED : dynamicCodes());
  }
  sound(written === size && (position + 7) >>> 3 === data.length);
  return out;
}
