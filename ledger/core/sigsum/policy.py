"""A Sigsum trust policy: the logs and the witnesses that someone accepts, and how many witnesses make a quorum."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

POLICY_BYTES = 64 * 1024
NO_QUORUM = "none"

_FORMS = "log KEY [URL], witness NAME KEY [URL], group NAME COUNT MEMBER... or quorum NAME"


class BadPolicy(ValueError):
    """The argument says what is wrong, and on which line."""


@dataclass(frozen=True)
class LogPolicy:
    """`logs` maps raw keys to URLs, `witnesses` names to raw keys, and `groups` names to thresholds and members."""

    logs: dict[bytes, str | None] = field(default_factory=dict)
    witnesses: dict[str, bytes] = field(default_factory=dict)
    groups: dict[str, tuple[int, list[str]]] = field(default_factory=dict)
    quorum: str = NO_QUORUM

    def satisfied_by(self, cosigners: Collection[bytes]) -> bool:
        met = {NO_QUORUM, *(name for name, key in self.witnesses.items() if key in cosigners)}
        for name, (threshold, members) in self.groups.items():  # a group follows its members
            if len(met.intersection(members)) >= threshold:
                met.add(name)
        return self.quorum in met

    def text(self, log: bytes) -> str:
        """Write the policy with this one log, and with no comments and no addresses of witnesses."""
        lines = [
            f"log {log.hex()} {self.logs[log] or ''}".rstrip(),
            *(f"witness {name} {key.hex()}" for name, key in self.witnesses.items()),
            *(f"group {name} {count} {' '.join(members)}" for name, (count, members) in self.groups.items()),
            f"quorum {self.quorum}",
        ]
        return "".join(f"{line}\n" for line in lines)


def parse(text: str) -> LogPolicy:
    """Raises `BadPolicy`."""
    if len(text) > POLICY_BYTES:
        raise BadPolicy(f"it is longer than {POLICY_BYTES // 1024} KiB")
    policy = LogPolicy()
    quorums: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        words = re.findall(r"[^ \t\r]+", line)
        try:
            if words and not words[0].startswith("#"):
                _add(policy, quorums, words)
        except BadPolicy as error:
            raise BadPolicy(f"line {number} {error}") from None
    if len(quorums) != 1:
        raise BadPolicy("it must have exactly one quorum line")
    if not policy.logs:
        raise BadPolicy("it names no log")
    return LogPolicy(policy.logs, policy.witnesses, policy.groups, quorums[0])


def _add(policy: LogPolicy, quorums: list[str], words: list[str]) -> None:
    defined = policy.witnesses.keys() | policy.groups.keys()
    match words:
        case ["log", key, *url] if len(url) < 2:
            policy.logs[_new_key(key, policy.logs)] = url[0] if url else None
        case ["witness" | "group", name, *_] if name in defined or name == NO_QUORUM:
            raise BadPolicy("gives a name that is taken")
        case ["witness", name, key, *url] if len(url) < 2:
            policy.witnesses[name] = _new_key(key, policy.witnesses.values())
        case ["group", name, count, *members] if members:
            # A witness in two groups would count twice.
            free = defined - {member for _, others in policy.groups.values() for member in others}
            if len(free.intersection(members)) != len(members):
                raise BadPolicy("has a member that is not defined above it, or is a member already")
            thresholds = {"any": 1, "all": len(members)} | {str(n + 1): n + 1 for n in range(len(members))}
            if count not in thresholds:
                raise BadPolicy(f"needs a count of any, all, or 1 to {len(members)}")
            policy.groups[name] = (thresholds[count], members)
        case ["quorum", name]:
            if name not in defined and name != NO_QUORUM:
                raise BadPolicy("names no witness or group that is defined above it")
            quorums.append(name)
        case _:
            raise BadPolicy(f"is none of: {_FORMS}")


def _new_key(word: str, earlier: Collection[bytes]) -> bytes:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", word):
        raise BadPolicy("needs a key of 64 hexadecimal digits")
    if (key := bytes.fromhex(word)) in earlier:
        raise BadPolicy("repeats a key")
    return key
