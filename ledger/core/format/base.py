"""The base model and the scalar types that every record shares."""

import hashlib
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, ValidationInfo

T = TypeVar("T")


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


Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
GitId = Annotated[str, StringConstraints(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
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


class Model(BaseModel):
    """Strict, closed and immutable. Validators are built on first use, to keep start-up short."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True, serialize_by_alias=True)

    def to_json(self) -> dict[str, Any]:
        """Return the model as plain JSON values."""
        return self.model_dump()


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
