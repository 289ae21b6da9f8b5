// OpenSSH keys and signatures (signatures.md). Wire forms are binary strings, and WebCrypto does the arithmetic.

import { binary, digest, fromBinary, hex, strip } from "./bytes.mjs";
import { demand, Problems } from "./problems.mjs";

const NAMESPACE = "evidence-ledger";
const HASHES = new Map([["sha256", "SHA-256"], ["sha512", "SHA-512"]]);
const CURVES = {
  256: { hash: "SHA-256", width: 32 },
  384: { hash: "SHA-384", width: 48 },
  521: { hash: "SHA-512", width: 66 },
};
const PRIME = 2n ** 255n - 19n;
const ORDER = 2n ** 252n + 27742317777372353535851937790883648493n;
const ORDER_EIGHT = 0x7a03ac9277fdc74ec6cc392cfa53202a0f67100d760b3cba4fd84d3d706a17c7n;
// The y of each point of small order. Browsers differ on these, so they are refused here.
const SMALL_ORDER = [0n, 1n, PRIME - 1n, ORDER_EIGHT, PRIME - ORDER_EIGHT];

const valid = (condition) => demand(condition, "signature.invalid", "The signature does not match the record.");
const bigEndian = (text) => BigInt(`0x0${hex(fromBinary(text))}`);
const littleEndian = (text) => bigEndian([...text].reverse().join(""));
const wireString = (text) => String.fromCharCode(0, 0, text.length >> 8, text.length & 255) + text;
const unpadded = (text) => strip(text, "\0", "");
const base64Url = (text) => strip(btoa(text), "=").replaceAll("+", "-").replaceAll("/", "_");
const binaryDigest = async (name, bytes) => binary(await digest(name, bytes));

function fromBase64(text) {
  valid(/^[A-Za-z0-9+/]*={0,2}$/.test(text) && text.length % 4 === 0 && btoa(atob(text)) === text);
  return atob(text);
}

class Wire {
  constructor(rest) {
    this.rest = rest;
  }

  take(count) {
    valid(count <= this.rest.length);
    const taken = this.rest.slice(0, count);
    this.rest = this.rest.slice(count);
    return taken;
  }

  string() {
    return this.take(Number(bigEndian(this.take(4))));
  }

  /** The number's bytes, without leading zeros. */
  mpint() {
    const text = this.string();
    const bits = unpadded(text) ? bigEndian(text).toString(2).length : 0;
    valid(text.length === Math.floor(bits / 8) + 1);
    return unpadded(text);
  }

  end() {
    valid(this.rest === "");
  }
}

/** What a browser cannot compute is neither valid nor invalid. */
async function webCrypto(name, compute) {
  try {
    return await compute();
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
    throw new Error(`This browser cannot check a signature by this ${name} key. A newer one may.`);
  }
}

// Each kind reads the rest of a key, and returns the function that checks a signature's value.

function ed25519(wire, type) {
  const key = wire.string();
  valid(key.length === 32);
  const y = (point) => littleEndian(point) % 2n ** 255n;
  return (algorithm, value, data) => {
    valid(algorithm === type && value.length === 64 && littleEndian(value.slice(32)) < ORDER && y(key) < PRIME);
    valid([key, value.slice(0, 32)].every((point) => !SMALL_ORDER.includes(y(point) % PRIME)));
    return webCrypto("Ed25519", async () => {
      const imported = await crypto.subtle.importKey("raw", fromBinary(key), "Ed25519", false, ["verify"]);
      return crypto.subtle.verify("Ed25519", imported, fromBinary(value), data);
    });
  };
}

async function ecdsa(wire, type) {
  const [bits] = type.match(/256|384|521/);
  const [{ hash, width }, curve, point] = [CURVES[bits], wire.string(), wire.string()];
  valid(curve === `nistp${bits}` && point.length === 1 + 2 * width && point[0] === "\x04");
  const kind = { name: "ECDSA", namedCurve: `P-${bits}`, hash };
  const imported = await crypto.subtle.importKey("raw", fromBinary(point), kind, false, ["verify"]).catch(() => null);
  valid(imported);
  return (algorithm, value, data) => {
    const numbers = new Wire(value);
    const joined = [numbers.mpint(), numbers.mpint()].map((number) => number.padStart(width, "\0")).join("");
    numbers.end();
    valid(algorithm === type && joined.length === 2 * width);
    return webCrypto("ECDSA", () => crypto.subtle.verify(kind, imported, fromBinary(joined), data));
  };
}

function rsa(wire) {
  const [e, n] = [wire.mpint(), wire.mpint()];
  valid(e.length <= 8 && bigEndian(e) >= 3n && bigEndian(e) % 2n === 1n);
  valid(n.length <= 2048 && bigEndian(n) >= 2n ** 2047n && bigEndian(n) % 2n === 1n);
  return (algorithm, value, data) => {
    valid(["rsa-sha2-256", "rsa-sha2-512"].includes(algorithm) && value.length <= n.length);
    const kind = { name: "RSASSA-PKCS1-v1_5", hash: `SHA-${algorithm.slice(-3)}` };
    return webCrypto("RSA", async () => {
      const key = { kty: "RSA", e: base64Url(e), n: base64Url(n) };
      const imported = await crypto.subtle.importKey("jwk", key, kind, false, ["verify"]);
      return crypto.subtle.verify(kind, imported, fromBinary(value.padStart(n.length, "\0")), data);
    });
  };
}

const KINDS = new Map([
  ["ssh-ed25519", ed25519],
  ["ecdsa-sha2-nistp256", ecdsa],
  ["ecdsa-sha2-nistp384", ecdsa],
  ["ecdsa-sha2-nistp521", ecdsa],
  ["ssh-rsa", rsa],
  ["sk-ssh-ed25519@openssh.com", ed25519],
  ["sk-ecdsa-sha2-nistp256@openssh.com", ecdsa],
]);

async function readKey(text) {
  const [type, encoded, ...more] = text.split(" ");
  valid(KINDS.has(type) && encoded && encoded.length < 8192 && !more.length);
  const form = fromBase64(encoded);
  const wire = new Wire(form);
  valid(wire.string() === type);
  const verify = await KINDS.get(type)(wire, type);
  const application = type.startsWith("sk-") ? wire.string() : null;
  valid(application === null || (application.length <= 1024 && !application.includes("\0")));
  wire.end();
  return { form, verify, application };
}

export const isKey = (text) => new Problems().attempt(null, () => readKey(text));

export async function fingerprint(key) {
  return `SHA256:${strip(btoa(await binaryDigest("SHA-256", fromBinary(atob(key.split(" ")[1])))), "=")}`;
}

/** Throw `signature.invalid` unless `signature` is that of `signer` over `bytes`. */
export async function checkSignature(bytes, signature, signer) {
  const key = await readKey(signer);
  const armour = /^-----BEGIN SSH SIGNATURE-----\n([^-]*)\n-----END SSH SIGNATURE-----\n?$/.exec(binary(signature));
  valid(armour);
  const outer = new Wire(fromBase64(armour[1].replaceAll("\n", "")));
  valid(outer.take(10) === "SSHSIG\0\0\0\x01" && outer.string() === key.form);
  valid(outer.string() === NAMESPACE && outer.string() === "");
  const [hash, inner] = [outer.string(), new Wire(outer.string())];
  outer.end();
  valid(HASHES.has(hash));

  const [algorithm, value] = [inner.string(), inner.string()];
  let data = `SSHSIG${[NAMESPACE, "", hash, await binaryDigest(HASHES.get(hash), bytes)].map(wireString).join("")}`;
  if (key.application !== null) {
    const hashed = (text) => binaryDigest("SHA-256", fromBinary(text));
    data = (await hashed(key.application)) + inner.take(5) + (await hashed(data));
  }
  inner.end();
  valid(await key.verify(algorithm, value, fromBinary(data)));
}
