"""Commands for keys and timestamps."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from ledger import UsageError
from ledger.cli import call as c
from ledger.cli import output
from ledger.wording import count

if TYPE_CHECKING:
    from ledger import KeyListing, KeysChanged

key = typer.Typer(rich_markup_mode="markdown")

_FORKED = "The key changes fork, so `verify` fails. A key that is a root on every side ends that: ledger key join"


@key.callback()
def _group(directory: c.Directory = None, as_json: c.Json = False) -> None:
    """Show and change who may sign."""


@key.command()
def show(
    create: Annotated[bool, typer.Option("--create", help="Make your key, if there is none.")] = False,
    public: Annotated[bool, typer.Option("--public", help="Print your public key alone, for `key add`.")] = False,
    pem: Annotated[bool, typer.Option("--pem", help="Print your public key as PEM, for cosign or openssl.")] = False,
    allowed_signers: Annotated[
        bool, typer.Option("--allowed-signers", help="Print every key ever listed, for `ssh-keygen -Y verify`.")
    ] = False,
    key: c.Key = None,
    *,
    call: c.Call,
) -> None:
    """List the ledger's keys, and your own."""
    from ledger import find_ledger, own_key
    from ledger.render.terminal import keys

    if public + pem + allowed_signers > 1:
        raise UsageError("usage", "Give only one of --public, --pem and --allowed-signers.")
    root = find_ledger(call.folder)
    if allowed_signers or (root and not (public or pem)):
        listing = call.open_ledger(key).keys(create=create)
    else:
        listing = own_key(key, create=create)
    if public and listing.own:
        lines = [listing.own.key]
    elif pem and listing.own:
        lines = keys.pem(listing.own.key)
    elif allowed_signers:
        lines = [keys.allowed_signer(item.role, item.key) for item in listing.keys]
    else:
        lines = list(_listing(listing))
    output.result(listing, call.as_json, lines)


def _listing(listing: "KeyListing") -> Iterator[str]:
    for item in listing.keys:
        yield f"{item.role:8} {item.fingerprint}{'  (yours)' if item == listing.own else ''}"
    if listing.forked:
        yield _FORKED
    if listing.own is None:
        yield "You have no key, and need none to verify. To make one: ledger key show --create"
        return
    yield f"Your key: {listing.own.key}"
    if listing.ledger and listing.own.role in (None, "removed"):
        yield "It may not sign here. A root key's holder lets it with `ledger key add`."


def _report(done: "KeysChanged", as_json: bool) -> None:
    lines = [f"{item.role:8} {item.fingerprint}" for item in done.keys]
    lines.append(f"Pin: {done.sha256}" if done.sha256 else "Nothing had to change.")
    output.result(done, as_json, [*lines, _FORKED] if done.forked else lines)


@key.command()
def add(
    public_key: Annotated[
        str, typer.Argument(metavar="PUBLIC_KEY", help="A .pub file, a list of keys, or an `ssh-ed25519 …` line.")
    ],
    root: Annotated[bool, typer.Option("--root", help="Let it change the keys too.")] = False,
    key: c.Key = None,
    *,
    call: c.Call,
) -> None:
    """Let another key sign records. Needs a root key."""
    _report(call.open_ledger(key).add_key(public_key, root=root), call.as_json)


@key.command()
def remove(
    public_key: Annotated[
        str, typer.Argument(metavar="PUBLIC_KEY", help="As for `key add`, or a fingerprint from `key show`.")
    ],
    accept: Annotated[
        list[str] | None,
        typer.Option(
            "--accept",
            metavar="HASH",
            help="Count its records up to this one; or `all` (the default at first); "
            "or `none`, which also takes back what was accepted.",
        ),
    ] = None,
    key: c.Key = None,
    *,
    call: c.Call,
) -> None:
    """Stop a key from signing, or accept more records of a removed one. Needs a root key."""
    _report(call.open_ledger(key).remove_key(public_key, accept=accept or ()), call.as_json)


@key.command()
def join(key: c.Key = None, *, call: c.Call) -> None:
    """End a fork, after two clones changed the keys at once. Needs a key that is a root on every side."""
    _report(call.open_ledger(key).join_keys(), call.as_json)


def stamp(
    url: Annotated[str | None, typer.Argument(metavar="URL", help="An RFC 3161 authority.")] = None,
    timestamp: Annotated[
        str | None, typer.Option("--timestamp", metavar="URL", help="The same, spelled as for `freeze` and `run`.")
    ] = None,
    key: c.Key = None,
    *,
    call: c.Call,
) -> None:
    """Have a timestamp authority vouch that the committed records exist by now."""
    if (url is None) == (timestamp is None):
        raise UsageError("usage", "Name one timestamp authority: `ledger stamp URL`. None is contacted by default.")
    done = call.open_ledger(key).stamp(url or timestamp or "")
    if done.stamps:
        lines = [f"{done.authority} stamped {count(done.records, 'record')}.", f"Pin: {done.stamps[-1].sha256}"]
    else:
        lines = [f"{done.authority} has stamped every record already."]
    output.result(done, call.as_json, lines)
