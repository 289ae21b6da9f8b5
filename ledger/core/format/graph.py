"""The hash-linked graph of records."""

from collections.abc import Callable, Iterable


def ancestry(roots: Iterable[str], parents: Callable[[str], Iterable[str]]) -> set[str]:
    """Return `roots` and all that they descend from."""
    seen = set(roots)
    todo = list(seen)
    while todo:
        for parent in parents(todo.pop()):
            if parent not in seen:
                seen.add(parent)
                todo.append(parent)
    return seen


def parents_first(nodes: Iterable[str], parents: Callable[[str], Iterable[str]]) -> list[str]:
    """Order `nodes` and their ancestors so that each comes after its parents. No recursion: chains are long."""
    order: list[str] = []
    seen: set[str] = set()
    todo = [(node, False) for node in nodes]
    while todo:
        node, ready = todo.pop()
        if ready:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            todo.append((node, True))
            todo.extend((parent, False) for parent in parents(node))
    return order
