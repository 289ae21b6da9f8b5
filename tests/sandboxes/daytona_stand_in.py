"""A stand-in for Daytona's service, on loopback, shaped after the SDK's own models. It runs commands unconfined."""

import contextlib
import email
import importlib.util
import json
import os
import shutil
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

needs_daytona = pytest.mark.skipif(
    not (importlib.util.find_spec("daytona") and shutil.which("sha256sum") and shutil.which("tar")),
    reason="needs the daytona extra, sha256sum and tar",
)


def only_loopback(host):
    if host not in ("127.0.0.1", b"127.0.0.1"):
        raise AssertionError(f"a test tried to leave loopback, for {host!r}")


@contextlib.contextmanager
def serving(folder, monkeypatch):
    """Point the SDK at a stand-in. Its default is the real cloud, so this process can reach nothing else."""
    for name in list(os.environ):
        if name.startswith(("DAYTONA_", "OTEL_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)

    def guard(owner, name, host):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **more: only_loopback(host(args)) or real(*args, **more))

    guard(socket, "getaddrinfo", lambda args: args[0])
    guard(socket.socket, "connect", lambda args: args[1][0])
    guard(socket.socket, "connect_ex", lambda args: args[1][0])
    with StandIn(folder) as server:
        monkeypatch.setenv("DAYTONA_V2_API_URL", server.url)
        monkeypatch.setenv("DAYTONA_API_KEY", "made-up-for-the-stand-in")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class StandIn(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.folder = folder
        self.created, self.alive, self.uploads = [], set(), 0
        self.fault = None

    def sandbox(self, name):
        status = "failed" if self.fault == "stillborn" else "running"
        sizes = {"cores_max": 1, "cpu": 1, "disk_mib": 1024, "memory_mib": 1024, "port_map": []}
        named = {
            "id": name,
            "name": name,
            "class": "linux",
            "region_id": "r",
            "toolbox_proxy_url": f"{self.url}/toolbox",
        }
        return {**named, **sizes, "status": status if name in self.alive else "deleted"}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = self.route(url.path.strip("/").split("/"), parse_qs(url.query), body)
        data = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), "ETag": '"1"'}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass

    def route(self, path, query, body):
        server = self.server
        match self.command, *path:
            case "POST", "sandboxes":
                server.created.append(json.loads(body))
                server.alive.add(name := f"sb-{len(server.created)}")
                (server.folder / name).mkdir()
                return 201, server.sandbox(name)
            case "GET", "sandboxes", "batch-wait":
                return 200, {"sandboxes": [server.sandbox(name) for name in server.alive]}
            case "GET", "sandboxes", name:
                return 200, server.sandbox(name)
            case "GET", "sandboxes", _, "network-policy":
                rules = {"version": 1, "allow_cidrs": [], **server.created[-1]["network_policy"]}
                return 200, {
                    "desired": rules,
                    "desired_revision": 1,
                    "applied": None if server.fault == "open" else rules,
                }
            case "POST", "sandboxes", _, "access-token":
                return 200, {
                    "token_type": "Bearer",
                    "operations": ["*"],
                    "access_token": "made-up",
                    "expires_at": "2999-01-01T00:00:00Z",
                }
            case "DELETE", "sandboxes", name:
                if server.fault == "undeletable":
                    return 403, {"message": "not allowed"}
                server.alive.discard(name)
                return 200, server.sandbox(name)
            case "POST", "toolbox", name, "files", "upload":
                form = email.message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + body)
                data = form.get_payload(0).get_payload(decode=True) + (b"x" if server.fault == "corrupt" else b"")
                (server.folder / name / os.path.basename(query["path"][0])).write_bytes(data)
                server.uploads += 1
                return 200, {}
            case "POST", "toolbox", name, "processes":
                return 200, self.process(server.folder / name, json.loads(body))
        return 400, {"message": f"the stand-in has no {self.command} {self.path}"}

    def process(self, root, request):
        def inside(text):
            return text.replace("/tmp/ledger-trial", f"{root}/ledger-trial")

        try:
            done = subprocess.run(
                [inside(word) for word in request["argv"]],
                cwd=inside(request.get("cwd", str(root))),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=request.get("timeoutMs", 20_000) / 1000,
            )
            end = {"reason": "exited", "exitCode": done.returncode} if done.returncode >= 0 else {"reason": "signaled"}
            output = done.stdout.decode()
        except subprocess.TimeoutExpired:
            end, output = {"reason": "timed_out"}, ""
        if self.server.fault == "lost" and "cwd" in request:
            end = {"reason": "lost"}
        frames = [{"channel": "stdout", "cursor": "1", "data": output, "timestamp": 1}]
        logs = {"eof": True, "frames": frames, "nextCursor": "2", "truncatedHead": False}
        fixed = {"id": "p", "createdAt": "2026-01-01T00:00:00Z", "cwd": "/", "keepLogs": "on_exit_ttl", "kind": "exec"}
        return {**fixed, "state": "terminal", "stdin": "closed", "truncatedHead": False, "logs": logs, **end}
