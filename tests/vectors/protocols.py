"""Writing again what the newest versions give for the inputs in `tests/core/protocols/vectors/release-3/`."""

import json

from tests.core.protocols import vectors

WIDTH = 160


def spelled(value, indent=""):
    """Return JSON that a person can read: a value stays on one line if it fits, and a long text is given by lines."""
    if len(line := json.dumps(value, ensure_ascii=False)) + len(indent) <= WIDTH:
        return line
    inner = indent + " "
    if isinstance(value, dict):
        items = (f"{inner}{json.dumps(key, ensure_ascii=False)}: {spelled(it, inner)}" for key, it in value.items())
        return "{\n" + ",\n".join(items) + f"\n{indent}}}"
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + spelled(it, inner) for it in value) + f"\n{indent}]"
    return spelled({"lines": value.split("\n")}, indent) if isinstance(value, str) and "\n" in value else line


def rewrite(path):
    """Return the names of the cases that do not meet their `expects`. If there are any, the file stays as it is."""
    written, wrong = json.loads(path.read_text()), []
    for case, read in zip(written["cases"], vectors.load(path)["cases"], strict=True):
        (version,) = case["gives"]
        case["gives"][version] = found = vectors.result(path.stem, read["given"], int(version))
        wrong += [f"{path.stem}: {case['name']}: {found}"] * (not vectors.meets(found, read.get("expects", found)))
    if "earlier" in written:
        now = ((at, vectors.result(path.stem, given, 3), before) for at, given, before in vectors.earlier(path.stem))
        written["earlier"] = {at: found for at, found, before in now if found != before}
    if not wrong:
        path.write_bytes((spelled(written) + "\n").encode("utf-8", "backslashreplace"))
    return wrong
