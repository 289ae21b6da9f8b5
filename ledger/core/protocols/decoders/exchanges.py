"""The log of a conversation with a server: one JSON line for each exchange, with no host and no header."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ledger.core.format.receipt import Failure
from ledger.core.format.runtime import Retry
from ledger.core.protocols.decoders import values

_HINTS = {401: " Check the API key.", 403: " Check the API key.", 404: " Check the base URL and the model."}


@dataclass(frozen=True)
class Exchange:
    """`step` names its purpose. `error` says why there is no `status`. `retry_after_ms` is set if it was repeated.

    `response` is the body as JSON, or as text if it is not JSON.
    """

    step: str
    method: str
    path: str
    request: Any = None
    status: int | None = None
    response: Any = None
    error: str | None = None
    retry_after_ms: int | None = None

    @property
    def ok(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def request_line(self) -> str:
        # With its first slash, it would be masked as a local path.
        return f"{self.method} {self.path.removeprefix('/')}"

    def as_retry(self) -> Retry:
        return Retry(status=self.status, waited_milliseconds=self.retry_after_ms or 0)

    def failure(self) -> Failure | None:
        """Say what went wrong, unless the status is one of success."""
        if self.ok:
            return None
        if self.status is None:
            message = (
                f"{self.request_line} got no response: {self.error}. Check that the server is running at the base URL."
            )
            return Failure(code="runtime.unreachable", party="runtime", message=message)
        hint = _HINTS.get(self.status, "")
        return Failure(
            code="runtime.http_error",
            party="operator" if 300 <= self.status < 500 and self.status not in (408, 429) else "runtime",
            message=f"{self.request_line} gave HTTP {self.status} ({values.complaint(self.response)}).{hint}",
        )


def line(exchange: Exchange, omit: Mapping[str, str]) -> bytes:
    """Write an exchange. Each string that is a key of `omit` is replaced by its value."""

    def without(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: without(item) for key, item in value.items()}
        if isinstance(value, list):
            return [without(item) for item in value]
        return omit.get(value, value) if isinstance(value, str) else value

    fields = {name: value for name, value in vars(exchange).items() if value is not None}
    fields.update({name: without(fields[name]) for name in ("request", "response") if name in fields})
    return json.dumps(fields, ensure_ascii=False).encode("utf-8", "backslashreplace") + b"\n"


def read(log: bytes) -> list[Exchange]:
    """Return the exchanges before the first line that is cut off or damaged."""
    exchanges = []
    for raw in log.split(b"\n"):
        try:
            fields = values.parse(raw)
        except ValueError:
            break
        exchanges.append(
            Exchange(
                step=values.text(fields, "step") or "",
                method=values.brief(values.at(fields, "method"), 10),
                path=values.brief(values.at(fields, "path")),
                request=values.at(fields, "request"),
                status=values.count(fields, "status"),
                response=values.at(fields, "response"),
                error=values.brief(values.at(fields, "error")),
                retry_after_ms=values.count(fields, "retry_after_ms"),
            )
        )
    return exchanges
