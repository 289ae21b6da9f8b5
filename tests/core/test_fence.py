"""The core does no I/O, also through its libraries. The lint holds it to a list of imports; this watches it run."""

import subprocess
import sys
from pathlib import Path

SCRIPT = """
import os, sys
from pathlib import Path
from ledger.core.verify.tree import History, MemoryTree
from ledger.core.verify import checks, summary
from ledger.core.verify.audit import Policy

root = Path(sys.argv[1])
files = {it.relative_to(root).as_posix(): it.read_bytes() for it in root.glob("[pr]*/**/*") if it.is_file()}
def verify():
    return summary.summarise(checks.examine(MemoryTree(files), History("absent"), Policy(schemas=True)))
verify()  # loads the modules that are imported on first use
seen = []
sys.addaudithook(lambda event, _: event.startswith(("open", "os.", "socket.", "subprocess.")) and seen.append(event))
found = verify()
during = list(seen)
os.listdir(root)
outside = [name for name in sys.modules if name.startswith("ledger.") and not name.startswith("ledger.core")]
print(found.trials, [it.code for it in found.problems], during, seen, outside)
"""


def test_verifying_touches_no_file_socket_or_process_and_loads_only_the_core():
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", SCRIPT, root], cwd=root, capture_output=True, text=True, check=True)
    assert done.stdout.strip().endswith(": 1} ['history.absent'] [] ['os.listdir'] []")
