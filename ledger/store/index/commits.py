"""The files that each commit brought, so that git is asked only about new ones."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from ledger.core.verify.tree import Commit, Unreadable
from ledger.store.index.tables import Index, Rows

_HEADS = 20


def commits(
    index: Index, head: str, read: Callable[[Sequence[str]], Iterable[Commit]], stored: set[str]
) -> Iterator[Commit]:
    """Return a full history in git's order. `read` is asked only for what the heads that it is given do not reach.

    `stored` are git's object files. If one that was there has gone or changed, git may have lost a part of history.
    """
    known, objects, earlier = index.tables("commits", "objects", "heads")
    if lost := not stored.issuperset(objects):
        known, objects, earlier = {}, {}, {}
    for reached in (sorted(earlier, key=earlier.__getitem__)[-_HEADS:], []):  # again only if the index has lost a part
        new = {} if head in known and reached else {it.id: it[1:] for it in read(reached)}
        known.update(new)
        index.write(
            Rows("commits", new, alone=lost),
            Rows("objects", dict.fromkeys(stored.difference(objects), 0), alone=lost),
            Rows("heads", {} if head in earlier else {head: len(earlier)}, alone=lost),
        )
        with suppress(KeyError):
            return (Commit(id, *known[id]) for id in reversed(_newest_first(head, known)))
    raise Unreadable("a commit's parent is missing")


def _newest_first(head: str, known: dict[str, Any]) -> list[str]:
    """This is the order of `git rev-list --topo-order`."""
    children, todo = {head: 0}, [head]
    while todo:
        for parent in known[todo.pop()][0]:
            if parent not in children:
                todo.append(parent)
            children[parent] = children.get(parent, 0) + 1
    order, todo = [], [head]
    while todo:
        order.append(id := todo.pop())
        for parent in known[id][0]:
            children[parent] -= 1
            if not children[parent]:
                todo.append(parent)
    return order
