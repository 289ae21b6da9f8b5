"""A scripted model for the TrueForge simulator, whose `exec` really runs the uploaded runner."""

import json
import subprocess
import tempfile
from pathlib import Path

from ledger.core.protocols.trials import relay
from tests.trueforge_simulator import call, say, uploads


def script(before=(), alter=None, **arguments):
    def play(content):
        with tempfile.TemporaryDirectory() as top:
            Path(top, "uploads").mkdir()
            for name, data in uploads(content).items():
                Path(top, "uploads", name).write_bytes(alter(name, data) if alter else data)
            done = subprocess.run(relay.COMMAND, shell=True, cwd=top, capture_output=True, text=True)
        response = {"success": True, "response": {"exitCode": done.returncode, "result": done.stdout + done.stderr}}
        asked = {"intent": "Run the trial", "command": relay.COMMAND, **arguments}
        return [*before, call("exec", json.dumps(asked), json.dumps(response)), say("All passed!")]

    return play
