"""Groups of options. A parameter whose type is a dataclass stands for that class's fields, each an option."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import Field, fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from ledger.cli import complete
from ledger.cli.call import Call
from ledger.options import Options


def expanded(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the command as Typer must see it, with one parameter for each option."""
    own = signature(function).parameters

    @wraps(function)
    def command(**values: Any) -> Any:
        given = {name: _value(it, values) for name, it in own.items()}
        find = given["call"].located if "call" in given else Path
        return function(**{name: it.located(find) if isinstance(it, Options) else it for name, it in given.items()})

    parameters = [it.replace(kind=Parameter.KEYWORD_ONLY) for parameter in own.values() for it in _spread(parameter)]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _value(parameter: Parameter, values: dict[str, Any]) -> Any:
    kind: Any = parameter.annotation
    return kind(**{it.name: values[it.name] for it in fields(kind)}) if is_dataclass(kind) else values[parameter.name]  # type: ignore[operator]


def _spread(parameter: Parameter) -> Iterator[Parameter]:
    if parameter.annotation is Call:
        yield from signature(Call).parameters.values()
    elif is_dataclass(parameter.annotation):
        yield from map(_option, fields(parameter.annotation))
    else:
        yield parameter


def _option(field: Field[Any]) -> Parameter:
    """Where Python takes several types, the command line takes the first."""
    flag, kind, default = field.metadata["flag"], field.type, field.default
    if flag.metavar is None:
        kind, default = bool, False
    elif get_origin(kind) is Sequence:
        kind, default = list[get_args(kind)[0]] | None, None  # type: ignore[misc]
    elif default is None:
        kind = (*get_args(kind), str)[0] | None
    info = typer.Option(
        *(flag.name or f"--{field.name.replace('_', '-')}").split(),
        metavar=flag.metavar,
        help=flag.help,
        rich_help_panel=flag.panel,
        autocompletion=flag.complete and getattr(complete, flag.complete),
    )
    return Parameter(field.name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, info])
