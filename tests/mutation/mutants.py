"""Rewrites a module so that it holds all its mutants at once, each behind a switch.

The mutants are those that can disable a check: a condition forced either way, one side of an `and` or an `or`
dropped, one element of a tuple comparison dropped, a bound moved by one, a call, `raise` or `yield` left out, and a
failure reported as a lesser thing. Code outside functions holds only tables, which the tests pin by hash.
"""

import ast
import operator
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

SWITCH = "__mutants__"

_BOUNDS = {ast.Lt: ("lt", "le"), ast.LtE: ("le", "lt"), ast.Gt: ("gt", "ge"), ast.GtE: ("ge", "gt")}


@dataclass(frozen=True)
class Mutant:
    """`name` survives edits elsewhere in the file, and `line` does not."""

    name: str
    line: int

    @cached_property
    def function(self):
        return self.name.partition(":")[0]


class Switch:
    """What rewritten code calls. `differed` collects the mutants that would have done something else."""

    def __init__(self):
        self.active = None
        self.differed = set()

    def on(self, number):
        self.differed.add(number)
        return number == self.active

    def force(self, number, to, value):
        return to if bool(value) != to and self.on(number) else value

    def bound(self, number, real, moved, left, right):
        return getattr(operator, moved if left == right and self.on(number) else real)(left, right)

    def soften(self, number, found):
        """Make a failure a check that was not made, and such a check a notice."""
        from ledger.core.verify.problems import notice  # the copy's, which is not on the path until the tests run

        if not self.on(number):
            return found
        if found.item.state == "failed":
            return found._replace(item=replace(found.item, state="unchecked"))
        return notice(found.item.path, found.item.code, found.item.message)


def rewrite(path, source, mutants):
    """Return the rewritten source, and append its mutants to `mutants`."""
    return ast.unparse(ast.fix_missing_locations(_Rewriter(path, mutants).visit(ast.parse(source))))


def _call(method, *args):
    args = [arg if isinstance(arg, ast.AST) else ast.Constant(arg) for arg in args]
    return ast.Call(ast.Attribute(ast.Name(SWITCH), method), args, [])


def _elementwise(node):
    """Turn `(a, b) != (c, d)` into `a != c or b != d`."""
    match node:
        case ast.Compare(ast.Tuple(left), [ast.Eq() | ast.NotEq() as how], [ast.Tuple(right)]):
            parts = [ast.copy_location(ast.Compare(a, [how], [b]), a) for a, b in zip(left, right, strict=True)]
            return ast.copy_location(ast.BoolOp(ast.And() if isinstance(how, ast.Eq) else ast.Or(), parts), node)
    return node


class _Rewriter(ast.NodeTransformer):
    def __init__(self, path, mutants):
        self._path, self._mutants, self._function, self._seen = path, mutants, None, Counter()

    def _new(self, change, text, node):
        name = f"{self._path} {self._function}: {change} {' '.join(text.split())[:70]}".rstrip()
        self._seen[name] += 1
        self._mutants.append(Mutant(name if self._seen[name] == 1 else f"{name} #{self._seen[name]}", node.lineno))
        return len(self._mutants) - 1

    def visit_FunctionDef(self, node):
        outer, self._function = self._function, self._function or node.name
        node.body = [self.visit(statement) for statement in node.body]
        self._function = outer
        return node

    def visit_JoinedStr(self, node):
        return node  # the text of a message

    def _condition(self, node, values=(True, False)):
        if not self._function:
            return node
        text, new = ast.unparse(node), _elementwise(node)
        if isinstance(new, ast.BoolOp):
            neutral = isinstance(new.op, ast.And)
            new.values = [self._condition(part, [neutral]) for part in new.values]
        elif isinstance(new, ast.UnaryOp) and isinstance(new.operand, ast.BoolOp):
            new.operand = self._condition(new.operand, ())
        else:
            new = self.generic_visit(new)
            if isinstance(new, ast.Compare) and len(new.ops) == 1 and type(new.ops[0]) in _BOUNDS:
                number = self._new("bound", text, node)
                new = _call("bound", number, *_BOUNDS[type(new.ops[0])], new.left, new.comparators[0])
        for value in values:
            new = _call("force", self._new(str(value).lower(), text, node), value, new)
        return new

    def visit_If(self, node):
        test, node.test = self._condition(node.test), ast.Constant(None)
        self.generic_visit(node).test = test
        return node

    visit_IfExp = visit_If

    def visit_comprehension(self, node):
        node.iter, node.ifs = self.visit(node.iter), [self._condition(test) for test in node.ifs]
        return node

    def visit_Compare(self, node):
        return self._condition(node)

    def visit_BoolOp(self, node):
        # `x or default` yields a value, and is no condition.
        logical = any(isinstance(part, ast.Compare | ast.UnaryOp) for part in node.values)
        return self._condition(node, ()) if logical else self.generic_visit(node)

    def visit_Raise(self, node):
        if not self._function:
            return node
        number = self._new("skip", ast.unparse(node), node)
        return ast.If(_call("on", number), [ast.Pass()], [self.generic_visit(node)])

    def visit_Expr(self, node):
        if not self._function or isinstance(node.value, ast.Constant):
            return node
        return self.visit_Raise(node)

    def visit_Call(self, node):
        if not (self._function and isinstance(node.func, ast.Name) and node.func.id in ("failed", "unchecked")):
            return self.generic_visit(node)
        return _call("soften", self._new("soften", ast.unparse(node), node), self.generic_visit(node))
