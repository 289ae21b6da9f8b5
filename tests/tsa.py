"""A timestamp authority on loopback. It stands in for a public one: `openssl ts` signs, under a root made just now.

with Authority(tmp_path / "tsa") as tsa:
    ...  # --timestamp tsa.url, --timestamp-roots tsa.roots
"""

import shutil
import subprocess
import threading
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from tests.loopback import Server

CONFIG = """\
[tsa]
default_tsa = test
[test]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
certs = roots.pem
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha1, sha256, sha384, sha512
ess_cert_id_alg = sha256
"""


def certificate(name, key, issuer, issuer_key, extension, days):
    def named(text):
        return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])

    start, end = (datetime.now(UTC) + timedelta(days=offset) for offset in days)
    builder = x509.CertificateBuilder(
        named(issuer), named(name), key.public_key(), x509.random_serial_number(), start, end
    )
    return builder.add_extension(extension, critical=True).sign(issuer_key, hashes.SHA256()).public_bytes(Encoding.PEM)


class Authority(Server):
    """Its tokens carry its own root, as many real ones do. Every instance has keys of its own.

    `queries` holds what it was sent. Set `respond` to a function of the query that returns (status, body), to
    misbehave; a body may be an iterable of chunks. `days` is when the signing certificate is valid, from now.
    """

    def __init__(self, folder, days=(-1, 1), name="Root"):
        pytest.importorskip("rfc3161_client", reason="needs the timestamps extra")
        if not shutil.which("openssl"):
            pytest.skip("needs openssl")
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.roots, self.queries = folder, folder / "roots.pem", []
        self.respond = lambda query: (200, self.reply(query))
        super().__init__()
        self._lock = threading.Lock()
        root, signer = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.TIME_STAMPING])
        self.roots.write_bytes(certificate(name, root, name, root, x509.BasicConstraints(True, None), (-9, 9)))
        (folder / "signer.pem").write_bytes(certificate("Stamper", signer, name, root, usage, days))
        (folder / "signer.key").write_bytes(signer.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        (folder / "serial").write_text("01\n")
        (folder / "tsa.cnf").write_text(CONFIG)

    def openssl(self, *arguments, stdin=b""):
        command = ["openssl", "ts", *arguments, "-config", "tsa.cnf"]
        return subprocess.run(command, cwd=self.folder, input=stdin, capture_output=True, check=True).stdout

    def reply(self, query):
        with self._lock:
            (self.folder / "query.tsq").write_bytes(query)
            return self.openssl("-reply", "-queryfile", "query.tsq")

    def stamp(self, message, options=("-sha256", "-cert")):
        """Return a response over `message`, without HTTP."""
        return self.reply(self.openssl("-query", *options, stdin=message))

    def parse(self, raw):
        return raw

    def handle(self, request):
        self.queries.append(request.body)
        return *self.respond(request.body), {"Content-Type": "application/timestamp-reply"}

    def __enter__(self):
        super().__enter__()
        self.url += "/tsr"
        return self
