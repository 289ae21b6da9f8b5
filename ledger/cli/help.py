"""`--help`, without the Python types that Typer prints beside flags and arguments."""

from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup


def _hide_types(command: TyperCommand | TyperGroup, context: Any) -> None:
    for parameter in command.get_params(context):
        if isinstance(parameter, TyperArgument) or getattr(parameter, "is_flag", False):
            vars(parameter)["display_type_rich"] = lambda ctx: None


class PlainCommand(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_types(self, ctx)
        super().format_help(ctx, formatter)


class PlainGroup(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_types(self, ctx)
        super().format_help(ctx, formatter)
