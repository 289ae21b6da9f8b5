"""What Python and Node.js load before a trial's command, to note what no exit status shows.

They are text, because a relayed trial binds their bytes by hash. They read `watch`, which names the `edited` files, the
reproducer's `own`, the function that holds the `quote`, and those to watch while `imported`. They append to `notes`:

    test STATUS NAME        unittest or Mocha ran this test
    read PATH               the reproducer opened an edited file, or asked for the text or bytecode of its functions
    exit STATUS LINE PATH   this line ended the reproducer's own process
    disarmed                Node's assertions were replaced, or a watched file's handler made a failure end with 0
    loaded, called          the quoted file, and the quoted function, ran

If there is a file `instead`, it holds a path and, in hexadecimal, the code to load in place of that file's.

A command can evade them, so they only ever speak against a trial.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Final

from ledger.core.protocols.trials.tasks import COPY, OWN_FOLDER, OWN_REPORT, File, Task

_PYTHON: Final = b"""\
def observe():
    import atexit, os, sys

    here = os.path.dirname(os.path.realpath(__file__))
    top, known, said, exits, started = os.path.dirname(here), {}, set(), [], set()
    write, close, start = os.write, os.close, os.open
    with open(here + "/watch", encoding="utf-8") as stream:
        watch = [line.rstrip("\\n").split(" ", 1) for line in stream]
    kinds = ("edited", "own", "quote", "imported")
    edited, own, quote, imported = ({text for kind, text in watch if kind == it} for it in kinds)
    library = os.path.dirname(os.__file__)
    readers = ("pathlib", "io", "codecs", "tokenize", "linecache", "inspect", "os", "dis")
    innards = ("__code__", "__defaults__", "__kwdefaults__")

    def note(text, once=True):
        if not (once and text in said):
            said.add(text)
            handle = start(here + "/notes", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
            write(handle, text.replace("\\n", " ").encode("utf-8", "replace") + b"\\n")
            close(handle)

    def inside(name, realpath=os.path.realpath):
        if name not in known:
            known[name] = realpath(name).replace(top + "/", "", 1) if name[:1] != "<" else name
        return known[name]

    def is_own(frame):
        name = frame.f_code.co_filename
        return inside(name) in own or name in ("<string>", "<stdin>") and frame.f_globals.get("__name__") == "__main__"

    def is_watched(frame):
        path, loading = inside(frame.f_code.co_filename), frame.f_code.co_name == "<module>"
        return path in edited or path in imported and loading and frame.f_globals.get("__name__") != "__main__"

    def asked_by_own(frame, through):
        while frame and frame.f_globals.get("__name__", "").split(".")[0] in through:
            if not frame.f_code.co_filename.startswith((library, "<frozen")):
                break
            frame = frame.f_back
        return frame and is_own(frame)

    def ends(status, frames):
        if any(is_own(frame) for frame, _ in frames) or started:
            status = status % 256 if isinstance(status, int) else int(status is not None)
            for frame, line in frames:
                if is_watched(frame):
                    note("exit %d %d %s" % (status, line, inside(frame.f_code.co_filename)))

    def stack(frame):
        frames = []
        while frame:
            frames.append((frame, frame.f_lineno))
            frame = frame.f_back
        return frames

    def list_tests(result):
        def wrap(name, status):
            method = getattr(result, name)

            def added(self, test, *details):
                if hasattr(self, "stream") and (name != "addSubTest" or details[-1]):
                    id = test.id()
                    word = "uncollected" if id.startswith("unittest.loader._FailedTest") else status
                    note("test %s %s" % (word, "::".join(id.rsplit(".", 1))), False)
                return method(self, test, *details)

            setattr(result, name, added)

        for name in ("Success", "Failure", "SubTest", "UnexpectedSuccess", "Error", "Skip", "ExpectedFailure"):
            other = "skipped" if name in ("Skip", "ExpectedFailure") else "failed"
            wrap("add" + name, {"Success": "passed", "Error": "error"}.get(name, other))

    def audited(event, given):
        if event == "exec" and getattr(given[0], "co_filename", "") == library + "/unittest/runner.py":
            list_tests(sys.modules["unittest.result"].TestResult)
        elif event == "open" and edited and isinstance(given[0], (str, bytes, os.PathLike)):
            name = os.fsdecode(given[0])
            if any(os.path.basename(name) == os.path.basename(it) for it in edited) and sys._getframe().f_back:
                path = inside(os.path.abspath(name))
                if path in edited and asked_by_own(sys._getframe(1), readers):
                    note("read " + path)
        elif event == "object.__getattr__" and given[1] in innards and asked_by_own(sys._getframe(1), ("dis",)):
            if inside(given[0].__code__.co_filename) in edited:
                note("read " + inside(given[0].__code__.co_filename))
        elif event == "os.exec":
            ends(0, stack(sys._getframe(1)))

    def raised(frame, event, value):
        if event == "exception" and isinstance(value[1], SystemExit) and not (exits and exits[0][0] is value[1]):
            exits[:] = [(value[1], stack(frame))]
        return raised

    def called(frame, event, value):
        path = inside(frame.f_code.co_filename)
        if not frame.f_back and is_own(frame):  # a handler that runs after it has no frame of it
            started.add(path)
        if is_watched(frame):
            note("loaded") if any(it.split(" ", 1)[1] == path for it in quote) else None
            note("called") if frame.f_code.co_name + " " + path in quote else None
            frame.f_trace_lines = False
            return raised

    def at_end():
        for error, frames in exits:
            # Nothing caught it if no runner lay between, and no frame went on from its line.
            stayed = all(it.f_lineno == line or "<frozen importlib" in it.f_code.co_filename for it, line in frames)
            if stayed and not any(frame.f_code.co_filename.startswith(library) for frame, _ in frames):
                ends(error.code, frames)
        if "loaded" in said and sys.gettrace() is not called:
            note("called")

    def leave(status, really=os._exit):
        ends(status, stack(sys._getframe(1)))
        really(status)

    if os.path.exists(here + "/instead"):
        with open(here + "/instead", encoding="utf-8") as stream:
            swapped, text = stream.read().rsplit(" ", 1)
        loader = sys.modules["_frozen_importlib_external"].SourceFileLoader

        def compiled(self, data, path, *more, really=loader.source_to_code, **options):
            return really(self, bytes.fromhex(text) if inside(str(path)) == swapped else data, path, *more, **options)

        loader.source_to_code = compiled

    sys.addaudithook(audited)
    sys._is_reproducer = is_own
    if any(path.endswith(".py") for path in edited | imported):
        import threading

        os._exit = sys.modules["posix"]._exit = leave
        atexit.register(at_end)
        threading.settrace(called)
        sys.settrace(called)


observe()
"""

_NODE: Final = b"""\
const fs = require("fs"), path = require("path");
const { appendFileSync, readFileSync, realpathSync } = fs, top = path.dirname(__dirname);
const watch = readFileSync(__dirname + "/watch", "utf8").split("\\n");
const listed = (kind) => watch.filter((it) => it.startsWith(kind + " ")).map((it) => it.slice(kind.length + 1));
const edited = listed("edited").filter((it) => /\\.[cm]?[jt]sx?$/.test(it)), own = listed("own");
const imported = listed("imported");
const note = (text) => appendFileSync(__dirname + "/notes", text + "\\n");
const isOwn = (frame) => frame && (own.includes(frame.file) || /\\[(eval\\d*|stdin)\\]$/.test(frame.file));

function stack() {
  const { stackTraceLimit, prepareStackTrace } = Error;
  Object.assign(Error, { stackTraceLimit: 200, prepareStackTrace: (_, sites) => sites });
  const sites = new Error().stack;
  Object.assign(Error, { stackTraceLimit, prepareStackTrace });
  const named = (site) => (site.getFileName() || "").replace("file://", "").replace(top + "/", "");
  return (Array.isArray(sites) ? sites : [])
    .map((site) => ({ file: named(site), line: site.getLineNumber() }))
    .filter(({ file }) => file && top + "/" + file !== __filename);
}

function watched(owner, name, see) {
  const method = owner[name];
  owner[name] = new Proxy(method, {
    apply(_, self, given) {
      try { see(self, given, method); } catch {}
      return Reflect.apply(method, self, given);
    },
  });
}

function opens(_, [name]) {
  const file = edited.find((it) => String(name).endsWith(path.basename(it)) && realpathSync(name) === top + "/" + it);
  if (file && isOwn(stack()[0])) note("read " + file);
}

function prints(self, _, method) {
  const holds = (it) => readFileSync(top + "/" + it, "utf8").includes(method.call(self));
  const file = isOwn(stack()[0]) && edited.find(holds);
  if (file) note("read " + file);
}

// Mocha names its tests only to a reporter, which a command chooses for itself.
function listTests(Runner) {
  watched(Runner.prototype, "emit", (runner, [event, test]) => {
    const word = { pass: "passed", fail: "failed", pending: "skipped" }[event];
    if (!word || runner.constructor !== Runner) return;
    const status = (runner._opts || {}).dryRun ? "skipped" : word;
    note(`test ${status} ${test.titlePath().join("::").replace(/\\n/g, " ")}`);
  });
}

const loaders = require("module")._extensions, load = loaders[".js"];
if (/mocha(\\.js)?$|mocha.lib./.test(process.argv[1])) loaders[".js"] = function (module, name) {
  load.call(this, module, name);
  if (name.endsWith("/mocha/lib/runner.js")) listTests(module.exports);
};

// Jest and Vitest take options from no variable. Each call gets a report of its own.
const runner = (/\\/(jest|vitest)(\\.m?js)?$/.exec(process.argv[1]) || [])[1];
const reports = process.env.LEDGER_TRIAL_REPORTS;
const asks = (option) => process.argv.some((it) => it.startsWith(option));
if (runner && reports && !asks("--outputFile") && !(fs.existsSync(reports) && fs.statSync(reports).isFile())) {
  delete process.env.LEDGER_TRIAL_REPORTS;
  fs.mkdirSync(reports, { recursive: true });
  const file = `${reports}/${process.pid}.xml`, at = [...process.argv, "--"].indexOf("--");
  if (runner === "jest") {
    process.argv.splice(at, 0, "--json", `--outputFile=${file}`);
    setImmediate(() => process.argv.splice(at, 2)); // its tests may run in this process, and read the options
  } else {
    const shown = asks("--reporter") ? [] : ["--reporter=default"];
    process.argv.splice(at, 0, ...shown, "--reporter=junit", `--outputFile.junit=${file}`);
  }
}

if (fs.existsSync(__dirname + "/instead")) {
  const [, swapped, text] = /^(.*) (.*)$/s.exec(readFileSync(__dirname + "/instead", "utf8"));
  const { prototype } = require("module"), compile = prototype._compile;
  prototype._compile = function (code, name, ...more) {
    return compile.call(this, name === top + "/" + swapped ? String(Buffer.from(text, "hex")) : code, name, ...more);
  };
}

if (edited.length || imported.length) {
  for (const name of ["readFileSync", "readFile", "openSync", "open", "createReadStream"]) watched(fs, name, opens);
  for (const name of ["readFile", "open"]) watched(fs.promises, name, opens);
  watched(Function.prototype, "toString", prints);
  // Each context has a toString of its own.
  const { Script } = require("vm"), contexts = new WeakSet();
  watched(Script.prototype, "runInContext", (_, [context], run) => {
    if (!contexts.has(context)) watched(run.call(new Script("Function.prototype"), context), "toString", prints);
    contexts.add(context);
  });
  const assert = require("assert"), real = [assert, assert.strict].map((it) => [it, Object.entries(it)]);
  const replaced = () => real.some(([owner, checks]) => checks.some(([name, check]) => owner[name] !== check));
  const isWatched = ({ file }) => edited.includes(file) || imported.includes(file), emit = process.emit;
  let handled = false, failed = false;
  function ended(status) {
    if ((handled && failed && !(status & 255)) || replaced()) note("disarmed");
  }
  process.on("newListener", (event) => {
    if (!["exit", "uncaughtException", "unhandledRejection"].includes(event)) return;
    handled ||= stack().filter(({ file }) => !file.startsWith("node:")).slice(0, 1).some(isWatched);
  });
  process.emit = function (event, status) {
    failed ||= ["uncaughtExceptionMonitor", "unhandledRejection"].includes(event) || (event === "exit" && status);
    const result = emit.apply(this, arguments);
    if (event === "exit") ended(process.exitCode);
    return result;
  };
  watched(process, "reallyExit", (_, [status]) => {
    const frames = stack();
    ended(status);
    frames.forEach(({ file, line }, at) => {
      const loading = /modules.cjs.loader/.test((frames[at + 1] || {}).file) && frames.slice(at).some(isOwn);
      const counts = (edited.includes(file) && frames.some(isOwn)) || (imported.includes(file) && loading);
      if (counts) note(`exit ${status & 255} ${line} ${file}`);
    });
  });
}
"""


def observed(task: Task, watch: Iterable[str] = (), imports: str | None = None) -> Task:
    """Put a task under the observers. Python also `imports` from that folder of the copy."""
    folder = f"{COPY}/{OWN_FOLDER}"
    before = {
        "PYTHONPATH": (":", folder + ("" if imports is None else f":{COPY}/{imports}".rstrip("/"))),
        "NODE_OPTIONS": (" ", f'--require "{folder}/observer.cjs"'),
    }
    if not task.report:  # these make the runners name their tests
        before |= {
            "PYTEST_ADDOPTS": (" ", f'"--junitxml={COPY}/{OWN_REPORT}"'),
            "GOFLAGS": (" ", "-v"),
            "LEDGER_TRIAL_REPORTS": ("", f"{COPY}/{OWN_REPORT}"),
        }
    env = {name: mark.join(filter(None, (ours, task.env.get(name)))) for name, (mark, ours) in before.items()}
    files = {"sitecustomize.py": _PYTHON, "observer.cjs": _NODE, "watch": "".join(f"{it}\n" for it in watch).encode()}
    overlay = {f"{OWN_FOLDER}/{name}": File(data) for name, data in files.items()}
    return replace(task, env={**task.env, **env}, overlay={**task.overlay, **overlay}, observed=True)


def kept_on_path(argv: list[str]) -> list[str]:
    """A command that sets PYTHONPATH, as honest ones often do, would drop the observer, which stands first there."""
    if argv[:2] != ["sh", "-c"]:
        return argv
    setting = r"(?m)((?:^|[;&|]|\b(?:env|export)\b)\s*(?:\w+=\S*\s+)*PYTHONPATH=)"
    return [*argv[:2], *(re.sub(setting, r'\1"${PYTHONPATH%%:*}":', word) for word in argv[2:])]


def loading(task: Task, path: str, code: bytes) -> Task:
    """Have an observed task import `code` in place of the file at `path`. No search for text finds that code."""
    return replace(task, overlay={**task.overlay, f"{OWN_FOLDER}/instead": File(f"{path} {code.hex()}".encode())})
