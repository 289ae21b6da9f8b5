"""A stand-in for a FIDO authenticator. It is software: its key handle is its secret, and nobody touches it.

`build` wraps it as one of OpenSSH's security-key providers, so that all else is real: ssh-keygen, ssh-agent and
ssh-sk-helper make the key files and frame the signatures.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils

# Version 10 of the provider interface, as in OpenSSH 9.2. Each call runs this file.
_SHIM = r"""
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
struct bytes { uint8_t *data; size_t size; };
struct enrolled { uint8_t flags; struct bytes key, handle, signature, certificate, authdata; };
struct signature { uint8_t flags; uint32_t counter; struct bytes r, s; };

static int call(const char *request, struct bytes *first, struct bytes *second) {
    char command[8192];
    snprintf(command, sizeof command, "%s %s", COMMAND, request);
    FILE *reply = popen(command, "r");
    struct bytes *parts[] = {first, second};
    for (int at = 0; at < 2; at++) {
        int size = fgetc(reply);
        if (size == EOF) return pclose(reply), -4; /* no device */
        parts[at]->size = fread(parts[at]->data = malloc(256), 1, size, reply);
    }
    return pclose(reply), 0;
}
static char *hex(char *out, const uint8_t *data, size_t size) {
    out += sprintf(out, " ");
    while (size--) out += sprintf(out, "%02x", *data++);
    return out;
}
uint32_t sk_api_version(void) { return 0x000a0000; }
int sk_load_resident_keys(void) { return -2; }
int sk_enroll(uint32_t algorithm, const uint8_t *challenge, size_t size, const char *application, uint8_t flags,
              const char *pin, void *options, struct enrolled **out) {
    *out = calloc(1, sizeof **out);
    (*out)->flags = flags;
    return call(algorithm ? "enroll 1" : "enroll 0", &(*out)->key, &(*out)->handle);
}
int sk_sign(uint32_t algorithm, const uint8_t *data, size_t size, const char *application, const uint8_t *handle,
            size_t handle_size, uint8_t flags, const char *pin, void *options, struct signature **out) {
    char request[4096];
    char *end = request + sprintf(request, "sign %u %s %u", algorithm, application, flags);
    hex(hex(end, handle, handle_size), data, size);
    *out = calloc(1, sizeof **out);
    (*out)->flags = flags;
    (*out)->counter = 7;
    return call(request, &(*out)->r, &(*out)->s);
}
"""


class Authenticator:
    def __init__(self, folder):
        self.provider = folder / "standin.so"
        self.unplugged = folder / "unplugged"
        self._signed = folder / "signed"

    def signatures(self):
        """How many it has made. A real one would have wanted a touch for each."""
        return self._signed.stat().st_size if self._signed.exists() else 0


def build(folder):
    device = Authenticator(folder)
    command = shlex.join([sys.executable, "-I", __file__, str(folder)])
    arguments = ["-shared", "-fPIC", "-x", "c", f'-DCOMMAND="{command}"', "-o", device.provider, "-"]
    subprocess.run([shutil.which("cc"), *arguments], input=_SHIM.encode(), check=True)
    return device


def _key(edwards, handle):
    if edwards:
        return ed25519.Ed25519PrivateKey.from_private_bytes(handle)
    return ec.derive_private_key(int.from_bytes(handle[:31], "big"), ec.SECP256R1())


def _enroll(edwards):
    public = _key(edwards, handle := os.urandom(32)).public_key()
    form = serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
    return public.public_bytes_raw() if edwards else public.public_bytes(*form), handle


def _sign(edwards, application, flags, handle, data):
    signed = hashlib.sha256(application.encode()).digest() + bytes([int(flags), 0, 0, 0, 7])
    signed += hashlib.sha256(bytes.fromhex(data)).digest()
    key = _key(edwards, bytes.fromhex(handle))
    if edwards:
        return key.sign(signed), b""
    return [it.to_bytes(32, "big") for it in utils.decode_dss_signature(key.sign(signed, ec.ECDSA(hashes.SHA256())))]


if __name__ == "__main__":
    _, folder, verb, algorithm, *rest = sys.argv
    if not Path(folder, "unplugged").exists():
        if verb == "sign":
            with open(Path(folder, "signed"), "ab") as tally:
                tally.write(b".")
        for part in (_sign if verb == "sign" else _enroll)(algorithm == "1", *rest):
            sys.stdout.buffer.write(bytes([len(part)]) + part)
