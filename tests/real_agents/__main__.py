"""Run these tests where the real agent programs can reach nothing but a scripted model.

    python -m tests.real_agents FOLDER [PYTEST OPTIONS]

FOLDER is where npm installed `package.json`. The sandbox has only loopback, an empty environment, an empty home and no
copy of the programs but that one.
"""

import os
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
AGENTS = ("claude", "codex", "gemini")
TOOLS = ("bash", "bwrap", "cat", "env", "git", "ls", "node", "sh", "sleep", "ssh-add", "ssh-agent", "ssh-keygen")


def sandbox(folder):
    modules = folder / "node_modules"
    (claude,) = (path for path in modules.glob("@anthropic-ai/claude-code-linux-*/claude") if "musl" not in str(path))
    links = {"claude": claude, "codex": modules / ".bin/codex", "gemini": modules / ".bin/gemini"}
    links |= {name: Path(shutil.which(name)).resolve() for name in TOOLS}
    words = ["--unshare-net", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session"]
    words += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/scratch"]
    for name in ("/bin", "/sbin", "/lib", "/lib64"):
        words += ["--symlink", os.readlink(name), name] if os.path.islink(name) else ["--ro-bind-try", name, name]
    shown = ["/usr", "/etc/passwd", "/etc/alternatives", sys.base_prefix, sys.prefix, *sys.path, ROOT, folder]
    shown += [links[name] for name in TOOLS]
    for path in sorted({str(path) for path in shown if path and os.path.exists(path)}):
        words += ["--ro-bind", path, path]
    for name in AGENTS:
        for other in {(Path(entry) / name).resolve() for entry in [*os.get_exec_path(), "/usr/bin", "/usr/local/bin"]}:
            if other.is_file() and not other.is_relative_to(folder):
                words += ["--ro-bind", os.devnull, str(other)]
    for name, target in links.items():
        words += ["--symlink", str(target), f"/programs/{name}"]
    return [*words, "--chdir", str(ROOT)]


if __name__ == "__main__":
    folder, *options = sys.argv[1:]
    pytest = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-o", "testpaths=tests/real_agents", *options]
    pytest.append("--basetemp=/scratch/tests")  # Codex does not accept a home below /tmp
    env = {"PATH": "/programs", "HOME": "/tmp", "LANG": "C.UTF-8", "LEDGER_TEST_REAL_AGENTS": "1"}
    if os.getuid() == 0:
        # For root, bubblewrap covers parts of /proc, and the kernel then refuses `run --isolate` a /proc of its own.
        pytest = [shutil.which("unshare"), "--mount-proc", *pytest]
    bwrap = shutil.which("bwrap")
    os.execve(bwrap, [bwrap, *sandbox(Path(folder).resolve()), "--", *pytest], env)
