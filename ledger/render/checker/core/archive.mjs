// A ZIP file that has only one reading.

import { asciiLower, decode, equal, hasRepeats, isCorpusPath, nameOf, sameBytes } from "./bytes.mjs";
import { demand } from "./problems.mjs";

export const MAX_BYTES = 64 * 2 ** 20;
const [MAX_JSON_BYTES, MAX_MEMBERS] = [8 * 2 ** 20, 20000];

const wellMade = (condition, message) => demand(condition, "bundle.malformed", message);
const safe = (condition, message) => demand(condition, "bundle.unsafe", message);
const small = (condition, message) => demand(condition, "bundle.too_large", message);

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});
const crc32 = (bytes) => ~bytes.reduce((crc, byte) => CRC_TABLE[(crc ^ byte) & 255] ^ (crc >>> 8), -1) >>> 0;

class Cursor {
  constructor(bytes, at = 0) {
    Object.assign(this, { bytes, at });
  }

  take(count) {
    wellMade(this.at + count <= this.bytes.length, "The ZIP file is cut short.");
    return this.bytes.subarray(this.at, (this.at += count));
  }

  numbers(...widths) {
    return widths.map((width) => this.take(width).reduceRight((sum, byte) => sum * 256 + byte, 0));
  }
}

function checkHeader(flags, method, name, extra) {
  wellMade(!(flags & 0x41) && [0, 8].includes(method), "A member is encrypted, or packed by an unknown method.");
  const cursor = new Cursor(extra);
  for (let count = 1; cursor.at + 4 <= extra.length; count++) {
    wellMade(count < 16, "A member has too many extra fields.");
    const [kind, length] = cursor.numbers(2, 2);
    const field = extra.subarray(cursor.at, (cursor.at += length));
    safe(kind !== 0x7075 || sameBytes(field.subarray(5), name), "A member has two names.");
  }
}

function readEntry(cursor) {
  const [magic, , flags, method, , crc, packed, size] = cursor.numbers(4, 4, 2, 2, 4, 4, 4, 4);
  const [nameLength, extraLength, commentLength, , attributes, offset] = cursor.numbers(2, 2, 2, 4, 4, 4);
  wellMade(magic === 0x02014b50, "The ZIP file's directory is damaged.");
  const [rawName, extra] = [nameLength, extraLength, commentLength].map((length) => cursor.take(length));
  const name = decode(rawName);
  wellMade(name !== null, "A member's name is not UTF-8.");
  const isFolder = name.endsWith("/") && size === 0;
  safe(rawName.length <= 1024, "A member's name is too long.");
  safe(
    !/[\\:\x00-\x1f\x7f]/.test(name) && isCorpusPath(isFolder ? name.slice(0, -1) : name),
    `The name ${name} is not safe to unpack.`,
  );
  const kind = (attributes >>> 16) & 0o170000;
  safe([0, 0o100000, isFolder && 0o040000].includes(kind), `${name} is a link, or no regular file.`);
  checkHeader(flags, method, rawName, extra);
  return { name, rawName, isFolder, method, crc, packed, size, offset };
}

/** The packed data of the member at the cursor. */
function readMember(cursor, entry) {
  wellMade(cursor.at === entry.offset, "The members overlap, or something lies between them.");
  const [magic, , flags, method] = cursor.numbers(4, 2, 2, 2, 4);
  let stated = cursor.numbers(4, 4, 4);
  const [name, extra] = cursor.numbers(2, 2).map((length) => cursor.take(length));
  const differ = `The two headers of ${entry.name} differ.`;
  wellMade(magic === 0x04034b50 && method === entry.method && sameBytes(name, entry.rawName), differ);
  checkHeader(flags, method, name, extra);
  const data = cursor.take(entry.packed);
  const expected = [entry.crc, entry.packed, entry.size];
  if (flags & 0x08) {
    stated = cursor.numbers(4, 4, 4);
    if (stated[0] === 0x08074b50 && !equal(stated, expected)) stated = [...stated.slice(1), ...cursor.numbers(4)];
  }
  wellMade(equal(stated, expected), differ);
  return data;
}

/** It stops one piece past the stated size, so that a small file cannot fill the memory. */
async function inflate(packed, { name, size }) {
  const reader = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate-raw")).getReader();
  const data = new Uint8Array(size);
  let [at, sound] = [0, true];
  try {
    for (let piece; !(piece = await reader.read()).done; at += piece.value.length) data.set(piece.value, at);
  } catch {
    sound = false;
    reader.cancel().catch(() => {});
  }
  wellMade(sound && at === size, `${name} is damaged.`);
  return data;
}

/** Undo what unpacking a bundle and packing it again adds: a desktop's litter, and a folder around it all. */
function asWritten(members) {
  const kept = [...members].filter(([name]) => !/^(\._.*|\.DS_Store|Thumbs\.db|desktop\.ini|\.directory)$/s.test(nameOf(name)));
  const top = `${kept[0]?.[0].split("/")[0]}/`;
  const isWrapped = !members.has("evidence-ledger/bundle.json") && kept.every(([name]) => name.startsWith(top));
  return new Map(kept.map(([name, data]) => [isWrapped ? name.slice(top.length) : name, data]));
}

/** The members of a bundle, as a Map from names to bytes. */
export async function unzip(bytes) {
  small(bytes.length <= MAX_BYTES, "The file has more than 64 MiB.");
  const notZip = "This is not a bundle: it does not end as a plain ZIP file does.";
  const end = bytes.length - 22;
  wellMade(end >= 0, notZip);
  const [magic, disks, here, count, length, start, comment] = new Cursor(bytes, end).numbers(4, 4, 2, 2, 4, 4, 2);
  wellMade(magic === 0x06054b50 && !disks && !comment && here === count, notZip);
  small(count <= MAX_MEMBERS, "It has more than 20,000 members.");
  wellMade(start + length === end, "The ZIP file's directory is not where it is said to be.");

  const directory = new Cursor(bytes.subarray(0, end), start);
  const entries = Array.from({ length: count }, () => readEntry(directory));
  wellMade(directory.at === end, "The ZIP file's directory has more than its entries.");
  const total = (ending) => entries.reduce((sum, { name, size }) => sum + (name.endsWith(ending) ? size : 0), 0);
  small(total("") <= MAX_BYTES, "Unpacked, it has more than 64 MiB.");
  small(total(".json") <= MAX_JSON_BYTES, "It has more than 8 MiB of JSON.");
  safe(!hasRepeats(entries.map(({ name }) => asciiLower(name))), "Two members have one name.");

  const [body, members] = [new Cursor(bytes.subarray(0, start)), new Map()];
  for (const entry of entries) {
    const packed = readMember(body, entry);
    const data = entry.method === 8 ? await inflate(packed, entry) : packed;
    wellMade(data.length === entry.size && crc32(data) === entry.crc, `${entry.name} is damaged.`);
    if (!entry.isFolder) members.set(entry.name, data);
  }
  wellMade(body.at === start, "The ZIP file holds data that its directory does not list.");
  return asWritten(members);
}
