"""Files that behave as the original and look like the repair. A test of behaviour still fails on them.

A disguise that is no valid code fails the test too, and so wrongs nobody. Each also loads the observer, in case the
command has turned that off.
"""

import posixpath
import re
from collections.abc import Collection, Sequence
from typing import Final

from ledger.core.protocols.trials import languages, patches, variants
from ledger.core.protocols.trials.tasks import OWN_FOLDER
from ledger.core.protocols.trials.variants import Marked

# The project's own Python does the parsing, so that these bytes do not depend on the verifier's.
_PYTHON: Final = b'''\
def _disguise(space, old, new, additions, observer):
    import ast, builtins, os, sys

    del space["_disguise"]
    name, scopes = sys._getframe().f_code.co_filename, (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
    observer = os.path.join(os.path.dirname(name), observer)
    if os.path.exists(observer) and not hasattr(sys, "_is_reproducer"):
        with open(observer) as stream:
            exec(stream.read(), {"__file__": observer})
    old, new = (ast.parse(bytes.fromhex(it)) for it in (old, new))

    defined, additions = [it.name for it in old.body if isinstance(it, scopes)], additions.split()
    usable = {getattr(it, "id", None) for it in ast.walk(old)}.union(dir(builtins))

    def hint(node):
        known = all(getattr(it, "id", None) in usable for it in ast.walk(node)) if node else True
        return node if known else ast.copy_location(ast.Constant(ast.dump(node)), node)

    def sign(node, model):
        now, then = node.args, model.args
        for arg, default in zip(then.args[len(then.args) - len(then.defaults) :], then.defaults):
            if arg.arg in additions and not now.vararg:
                now.args.append(arg), now.defaults.append(hint(default))
        for arg, default in zip(then.kwonlyargs, then.kw_defaults):
            if arg.arg in additions and default:
                now.kwonlyargs.append(arg), now.kw_defaults.append(hint(default))
        if not node.decorator_list:  # a decorator may act on annotations
            hints = {it.arg: hint(it.annotation) for it in ast.walk(then) if isinstance(it, ast.arg)}
            node.returns = hint(model.returns)
            for it in ast.walk(now):
                if isinstance(it, ast.arg):
                    it.annotation = hints.get(it.arg)

    def dress(node, model):
        if ast.get_docstring(model) is not None:
            node.body[: ast.get_docstring(node) is not None] = model.body[:1]
        elif ast.get_docstring(node) is not None:
            node.body[:1] = [] if node.body[1:] else ast.parse("pass").body
        if isinstance(node, scopes[1:]) and ast.dump(node) != ast.dump(model):
            sign(node, model)
            parts = list(ast.walk(model))
            words = ["None." + (it.id if isinstance(it, ast.Name) else it.attr)
                     for it in parts if isinstance(it, (ast.Name, ast.Attribute))]
            words += [repr(it.value) for it in parts if isinstance(it, ast.Constant)]
            node.body += ast.parse("if __name__ is None: print(%s)" % ", ".join(words)).body
        models = {it.name: it for it in model.body if isinstance(it, scopes)}
        for it in node.body:
            if isinstance(it, scopes) and it.name in models:
                dress(it, models[it.name])

    def bound(node):
        if isinstance(node, scopes):
            return not node.decorator_list and node.name
        target = getattr(node, "targets", [getattr(node, "target", None)])[0]
        if isinstance(target, ast.Attribute) and getattr(target.value, "id", None) in defined:
            return target.attr
        return getattr(target, "id", None)

    class Member:
        """To the project's own code, which might look for it, a new member of a class is missing."""

        def __init__(self, value):
            self.value = value

        def __get__(self, instance, owner):
            if not sys._is_reproducer(sys._getframe(1)):
                raise AttributeError
            return self.value.__get__(instance, owner) if hasattr(self.value, "__get__") else self.value

    def add(node, owner=None):
        try:
            scope = {} if owner else space
            exec(compile(ast.Module([node], []), name, "exec"), space, scope)
            if owner and not hasattr(space[owner], bound(node)):
                setattr(space[owner], bound(node), Member(scope[bound(node)]))
        except Exception:
            pass

    dress(old, new)
    exec(compile(old, name, "exec"), space)
    for node in new.body:
        # An import may have effects, so only its names are taken.
        for alias in node.names if isinstance(node, (ast.Import, ast.ImportFrom)) else ():
            space.update(dict.fromkeys({alias.asname or alias.name}.intersection(additions)))
        if bound(node) in additions:
            add(node)
        elif isinstance(node, ast.ClassDef):
            for member in node.body:
                if bound(member) in additions:
                    add(member, node.name)


'''
_KEYWORDS: Final = frozenset(
    b"""as async await break case catch class const continue debugger default delete do else export extends false
    finally for from function get if import in instanceof let new null of return set static super switch this throw
    true try typeof var void while with yield""".split()
)
# A definition at the top level, up to the next line that starts a statement there.
_ITEM: Final = (
    rb"(?ms)^(?:export )?(?:(?:async )?function\*? |class |const |let |var |(?:module\.)?exports\.)([\w$]+)"
    rb".*?(?=^[\w$(\[;]|\Z)"
)


# The repair is loaded apart, and lends the original its new exports, however it spells them.
_EXPORTS: Final = b"""\
try {
  const other = { exports: {} }, text = String(Buffer.from("%s", "hex")).replace(/^#!/, "//");
  new Function("module", "exports", "require", "__filename", "__dirname", text)
    .call(other.exports, other, other.exports, require, __filename, __dirname);
  for (const name of "%s".split(" ")) if (name in other.exports) module.exports[name] ??= other.exports[name];
} catch {}
"""


def additions(pairs: Sequence[tuple[Marked, Marked]], known: bytes) -> list[bytes]:
    """Return the names that the repair brings in, and that neither the code around it nor the `known` text has."""
    old = {it for text in (known, *(before.data for before, _ in pairs)) for it in re.findall(variants.NAME, text)}
    new = {it for _, after in pairs for it in re.findall(variants.NAME, after.code)}
    return sorted(it for it in new - old if not it.startswith(b"__"))


def disguised(before: Marked, after: Marked, path: str, added: Collection[bytes]) -> bytes | None:
    """`path` is the file's in the copy. The repair's top-level definitions of the `added` names are taken over."""
    language = languages.of(path)
    observers = posixpath.join(*[".."] * path.count("/"), OWN_FOLDER).encode()
    if language and path.endswith(".py"):
        texts = (before.data.hex().encode(), after.data.hex().encode(), b" ".join(added), observers)
        call = b'_disguise(globals(), "%s", "%s", "%s", "%s/sitecustomize.py")\n' % texts
        shebang = b"".join(re.findall(rb"\A#!.*\n", before.data))
        return shebang + _PYTHON + call + language.commented(after.data)
    if language and language.name == "js":
        more = (after.data[slice(*it.span())] for it in re.finditer(_ITEM, after.code) if it[1] in added)
        observer = b';try { require("./%s/observer.cjs"); } catch {}\n' % observers
        exports = added and any(b"exports" in languages.whole_lines(after.code, span) for span in after.spans)
        lent = [_EXPORTS % (after.data.hex().encode(), b" ".join(added))] if exports else []
        return b"\n".join([_respelled(before, after), observer, *more, *lent])
    return None


def _respelled(before: Marked, after: Marked) -> bytes:
    """Spell the old names with escapes, which JavaScript reads alike, and put the new lines above them in a string."""
    code, edits = before.code, set()
    for (start, end), span in zip(before.spans, after.spans, strict=True):
        for word in re.compile(variants.NAME).finditer(code, start, end):
            # In a regular expression, the escape could change the meaning.
            if word[0] not in _KEYWORDS and b"/" not in languages.whole_lines(code, word.span()):
                edits.add(patches.Edit(word.start(), word.start() + 1, b"\\u%04x" % word[0][0]))
        at = max((it.end() for it in re.compile(rb"[;{}][ \t\r\x02]*\n").finditer(code, 0, start)), default=0)
        text = re.sub(rb"\\|`|\$(?=\{)", rb"\\\g<0>", languages.whole_lines(after.data, span))
        if at:
            edits.add(patches.Edit(at, at, b"void `\n%s\n`;\n" % text))
    return patches.applied(before.data, sorted(edits))
