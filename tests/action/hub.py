"""A stand-in for GitHub on loopback: a real bare repository behind `git http-backend`, and the API's comments."""

import base64
import json
import os
import re
import subprocess
from itertools import count
from urllib.parse import parse_qs, urlsplit

from tests.loopback import Server

REPOSITORY = "acme/till"
TOKEN = "ghs_" + "w7Qz" * 9
READ_ONLY = "ghs_" + "r3Kx" * 9
BOT = "github-actions[bot]"
NUMBER = 7


class Hub(Server):
    """`remote` is the bare repository. `refusing` holds the methods that the API answers with 403."""

    def __init__(self, remote):
        super().__init__()
        self.remote, self.comments, self.refusing, self.head = remote, [], set(), None
        self._ids = count(1000)

    def add_comment(self, login, body):
        self.comments.append({"id": next(self._ids), "user": login and {"login": login}, "body": body})
        return self.comments[-1]

    def parse(self, raw):
        return raw

    def handle(self, request):
        url = urlsplit(request.path)
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            token = base64.b64decode(token).decode().removeprefix("x-access-token:")
        if token not in (TOKEN, READ_ONLY):
            return 403, b""
        if url.path.startswith("/api/"):
            if request.method in self.refusing or (request.method != "GET" and token != TOKEN):
                return 403, {"message": "Resource not accessible by integration"}
            return self._api(request, url.path.removeprefix(f"/api/repos/{REPOSITORY}/"), parse_qs(url.query))
        return (403, b"") if "git-receive-pack" in request.path and token != TOKEN else self._git(request, url)

    def _api(self, request, path, query):
        body = json.loads(request.body)["body"] if request.body else ""
        if len(body) > 65536:
            return 422, {"message": "Validation Failed"}
        if (request.method, path) == ("GET", f"pulls/{NUMBER}"):
            return 200, {"head": {"sha": self.head}}
        if (request.method, path) == ("POST", f"issues/{NUMBER}/comments"):
            return 201, self.add_comment(BOT, body)
        if (request.method, path) == ("GET", f"issues/{NUMBER}/comments"):
            size, page = min(int(query.get("per_page", [30])[0]), 100), int(query.get("page", [1])[0])
            link = f'<{self.url}/api/repositories/1/{path}?per_page={size}&page={page + 1}>; rel="next"'
            more = {"Link": link} if len(self.comments) > page * size else {}
            return 200, self.comments[(page - 1) * size : page * size], more
        [comment] = [it for it in self.comments if path == f"issues/comments/{it['id']}"]
        if request.method == "DELETE":
            self.comments.remove(comment)
            return 204, b""
        assert request.method == "PATCH"
        comment["body"] = body
        return 200, comment

    def _git(self, request, url):
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.remote.path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "PATH_INFO": url.path.removeprefix(f"/{REPOSITORY}"),
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": request.method,
            "REMOTE_USER": BOT,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=request.body or b"", env=env, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(re.findall(r"(\S+): ([^\r]*)", head.decode()))
        return int(headers.pop("Status", "200")[:3]), body, headers
