"""Groups of options. A parameter whose type is a dataclass stands for that class's fields, each an option."""

from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any


def expanded(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the command as Typer must see it, with one parameter for each option."""
    if not any(is_dataclass(parameter.annotation) for parameter in signature(function).parameters.values()):
        return function

    @wraps(function)
    def command(**values: Any) -> Any:
        return _called(function, values)

    parameters = list(_parameters(function))
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _parameters(function: Any) -> Iterator[Parameter]:
    for parameter in signature(function).parameters.values():
        if is_dataclass(parameter.annotation):
            yield from _parameters(parameter.annotation)
        else:
            yield parameter.replace(kind=Parameter.KEYWORD_ONLY)


def _called(function: Any, values: dict[str, Any]) -> Any:
    return function(
        **{
            name: _called(parameter.annotation, values) if is_dataclass(parameter.annotation) else values[name]
            for name, parameter in signature(function).parameters.items()
        }
    )
