"""A TrueForge server's sandbox, reached through an agent that relays one command. `relay` holds the protocol."""

import base64
import os
import re
from collections.abc import Iterator, Mapping, Sequence

from ledger.agents.server import OutOfTime, UnusableServer
from ledger.agents.trueforge import converse
from ledger.core.format import limits
from ledger.core.format.receipt import Session
from ledger.core.format.trial import Isolation
from ledger.core.protocols.decoders import exchanges, trueforge, values
from ledger.core.protocols.trials import relay
from ledger.core.protocols.trials.relay import INSTRUCTIONS, RelayError
from ledger.core.protocols.trials.tasks import Exit, File, Task
from ledger.core.protocols.versions import NEWEST_TRIAL
from ledger.sandboxes.base import Sandbox, SandboxError, unavailable

UPLOAD_BYTES = 16 * limits.MIB
SLACK_SECONDS = 300.0  # for the model, and for the sandbox to start
# The id of a server's own sandbox holds the path of its data folder, which is in a home folder as a rule.
_SANDBOX_FOLDER = re.compile(rb'(v1:local:)(?:[^"\\]|\\[^"])*?(?=/[^/"]*/[^/"]*")')


class Relay(Sandbox):
    batch = True

    def check(self) -> Isolation:
        self._url = self.options.base_url or os.environ.get("TRUEFORGE_BASE_URL", "")
        if not self._url:
            raise unavailable("The relay needs a TrueForge server. Give --base-url, or set TRUEFORGE_BASE_URL.")
        if not self.options.model:
            raise unavailable("The relay needs a model to pass the command on. Give --model.")
        # The server chooses the sandbox, and does not say what it allows.
        return Isolation(sandbox="trueforge", network="unknown", files="remote", separate=False)

    def run(self, files: Mapping[str, File], tasks: Sequence[Task]) -> Iterator[Exit]:
        uploads = relay.uploads(files, tasks)
        if sum(map(len, uploads.values())) > UPLOAD_BYTES:
            raise unavailable(f"The relay carries at most {UPLOAD_BYTES // limits.MIB} MiB. Choose another sandbox.")
        content = [
            {
                "type": "file",
                "name": name,
                "data": f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}",
            }
            for name, data in uploads.items()
        ]
        spec = trueforge.minimal_spec(str(self.options.model), INSTRUCTIONS, iteration_limit=3, sandbox=True)
        seconds = sum(task.timeout for task in tasks) + SLACK_SECONDS
        try:
            converse(self._url, os.environ.get("TRUEFORGE_API_KEY"), spec, content, seconds, self._keep, delete=True)
            _, exits = relay.read(NEWEST_TRIAL, bytes(self.trace), relay.listing(files), tasks)
        except UnusableServer as error:
            raise unavailable(f"TrueForge cannot be called: {error}.") from None
        except OutOfTime:
            raise SandboxError("relay.unfinished", f"The relay had not finished after {seconds:g} s.") from None
        except RelayError as error:
            self._require_sandbox()
            raise SandboxError(error.code, str(error)) from None
        finally:
            if name := trueforge.read_transcript(bytes(self.trace)).session_id:
                self.sessions.append(Session(role="relay", id=name, source="api"))
        yield from exits

    def _require_sandbox(self) -> None:
        """A server without a sandbox, or without that model, refuses the session. Its operator can mend that."""
        for exchange in exchanges.read(bytes(self.trace)):
            if exchange.status == 422 and exchange.step in ("create", "turn"):
                complaint = values.complaint(exchange.response)
                raise unavailable(f"TrueForge refused the session ({complaint}). It needs a sandbox and that model.")

    def _keep(self, data: bytes) -> None:
        data = _SANDBOX_FOLDER.sub(rb"\1<server>", data)
        if len(self.trace) + len(data) > limits.TRACE_BYTES:
            raise SandboxError("relay.malformed", f"The relay's log passed {limits.TRACE_BYTES // limits.MIB} MiB.")
        self.trace += data
