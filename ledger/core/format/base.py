"""The scalar types, the fields that every signed record has, and the base of what the API returns."""

import dataclasses
import hashlib
from collections.abc import Callable
from typing import Annotated, Any, Final, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, ValidationInfo

T = TypeVar("T")


Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
GitId = Annotated[str, StringConstraints(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
Instant = Annotated[
    str,
    StringConstraints(
        pattern=r"^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]\.[0-9]{3}Z$"
    ),
]
RunId = Annotated[str, StringConstraints(pattern=r"^[0-9]{8}-[0-9]{6}-[0-9a-f]{10}$")]
FindingId = Annotated[str, StringConstraints(pattern=r"^F[1-9][0-9]{0,5}$")]
Code = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_.]{0,63}$")]
Text = Annotated[str, StringConstraints(pattern=r"[^ \t\r\n]")]
Seconds = Annotated[float, Field(gt=0, le=10_000_000)]
Count = Annotated[int, Field(ge=0)]


CONTEXT: Final = "urn:evidence-ledger:context:1"
# The format of every new record.
FORMAT: Final = 3
# What a sealed record shows in place of a text.
SEALED_TEXT: Final = "sealed"


def since(format: int, is_new: Callable[[Any], bool] = lambda value: True) -> AfterValidator:
    """Mark the values of a field that a record of an earlier format may not hold."""

    def check(value: T, info: ValidationInfo) -> T:
        if info.context and info.context["format"] < format and is_new(value):
            raise ValueError(f"a record of format {info.context['format']} cannot hold this")
        return value

    return AfterValidator(check)


def _nothing() -> list[Any]:
    return []  # given `list` itself, pydantic inspects its signature, which slows every start


def added(default: T, format: int = 2, **options: Any) -> T:
    """Declare a field that came with a later format. It is left out while it has its default, so old bytes stay."""
    # pydantic would deep-copy an empty list for every record that it reads.
    given: dict[str, Any] = {"default_factory": _nothing} if default == [] else {"default": default}
    options["json_schema_extra"] = {"default": default, "x-format": format}
    field: Any = Field(**given, exclude_if=lambda value: value == default, **options)
    field.metadata.append(since(format))
    return field  # type: ignore[no-any-return]


def _is_new_key(key: str) -> bool:
    return not key.startswith("ssh-ed25519 ")


def _usable_key(key: str) -> str:
    if _is_new_key(key):  # the pattern says all there is to say of an Ed25519 key
        from ledger.core.format import sshkeys

        sshkeys.parse(key)
    return key


PublicKey = Annotated[
    str,
    StringConstraints(
        pattern=r"^(ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI[A-P][A-Za-z0-9+/]{42}"
        r"|(ssh-rsa|ecdsa-sha2-nistp(256|384|521)|sk-(ssh-ed25519|ecdsa-sha2-nistp256)@openssh\.com)"
        r" AAAA[A-Za-z0-9+/]+={0,2})$"
    ),
    since(2, _is_new_key),
    AfterValidator(_usable_key),
]


class Model(BaseModel):
    """Strict, closed and immutable. Validators are built on first use, to keep start-up short."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True, serialize_by_alias=True)

    def to_json(self) -> dict[str, Any]:
        """Return the model as plain JSON values."""
        return self.model_dump()


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Evidence(Model):
    """A file in the record's own folder."""

    name: Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9._-]{0,79}$")]
    sha256: Sha256
    size: Count


class Record(Model):
    """The fields of every record."""

    context: Literal["urn:evidence-ledger:context:1"] = Field(alias="@context")
    type: str
    format: Annotated[int, Field(ge=1, le=FORMAT)]
    ledger: Sha256 | None
    signer: PublicKey
    created: Instant
    parents: list[Sha256]
    sealed: Sha256 | None
    evidence: list[Evidence]
    corpus_files: list[Sha256]

    def names(self) -> list[str]:
        """Return the hashes of the records that this one names, parents aside."""
        return []

    def concealed_fields(self) -> dict[str, Any]:
        """Return what a sealed record of this type shows in place of its content. See `sealing`."""
        return {}


class Result:
    """Mix-in for dataclasses."""

    __slots__ = ()

    def to_json(self) -> dict[str, Any]:
        return {field.name: _plain(getattr(self, field.name)) for field in dataclasses.fields(self)}  # type: ignore[arg-type]


def _plain(value: Any) -> Any:
    if isinstance(value, Result | Model):
        return value.to_json()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value
