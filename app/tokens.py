"""Who may do what: tokens, browser sessions, one-time codes and signed picture addresses."""

import hmac
import secrets
import shlex
import time
from enum import IntEnum
from typing import Literal

from filelock import FileLock

from app.errors import Conflict
from app.settings import Settings
from app.storage.files import DataFolder, replacing

TokenName = Literal["admin", "read"]

DAY = 86_400
SESSION_SECONDS = 30 * DAY


class Role(IntEnum):
    NOBODY = 0
    READ = 1
    ADMIN = 2


class Tokens:
    """The files are read for each request, so a rotation reaches running servers at once."""

    def __init__(self, settings: Settings, data: DataFolder) -> None:
        self._folder = data.tokens
        self._given = {"admin": settings.admin_token, "read": settings.read_token}
        self._codes: set[str] = set()
        with FileLock(data.locks / "tokens"):
            for name in ("admin", "read", "signing"):
                if not (self._folder / name).exists() or not self.get(name):
                    self._generate(name)
        # Browsers share cookies between ports, so each data folder has a name of its own.
        self.cookie = "inkseek_" + hmac.digest(b"cookie", bytes(data.root), "sha256").hex()[:8]

    def get(self, name: str) -> str:
        given = self._given.get(name)
        return given.get_secret_value() if given else (self._folder / name).read_text().strip()

    def in_shell(self, name: TokenName) -> str:
        """A shell expression for a token, so that instructions can be printed and logged."""
        if self._given[name]:
            return f"$INKSEEK_{name.upper()}_TOKEN"
        return f"$(cat {shlex.quote(str(self._folder / name))})"

    def rotate(self, name: TokenName) -> None:
        """This also ends every browser session and every signed address."""
        if self._given[name]:
            raise Conflict(
                f"INKSEEK_{name.upper()}_TOKEN sets this token. Change it there, and restart."
            )
        self._generate(name)

    def role_of(self, token: str) -> Role:
        for name, role in (("admin", Role.ADMIN), ("read", Role.READ)):
            if token and _equal(token, self.get(name)):
                return role
        return Role.NOBODY

    def new_code(self) -> str:
        code = secrets.token_urlsafe(24)
        self._codes.add(code)
        return code

    def redeem(self, code: str) -> bool:
        try:
            self._codes.remove(code)
        except KeyError:
            return False
        return True

    def signer(self) -> "Signer":
        return Signer("\0".join(map(self.get, ("signing", "admin", "read"))).encode())

    def _generate(self, name: str) -> None:
        with replacing(self._folder / name, durable=True) as file:
            file.write(secrets.token_hex(24).encode() + b"\n")


class Signer:
    def __init__(self, key: bytes) -> None:
        self._key = key

    def session(self, role: Role) -> str:
        return self._sign(f"session {role.name}", int(time.time()) + SESSION_SECONDS)

    def role_in(self, session: str) -> Role:
        valid = (
            role
            for role in (Role.ADMIN, Role.READ)
            if self._verify(f"session {role.name}", session)
        )
        return next(valid, Role.NOBODY)

    def picture(self, image_id: int) -> str:
        """It lasts one to two days, and stays the same for a day so that browsers can cache."""
        return self._sign(f"picture {image_id}", (int(time.time()) // DAY + 2) * DAY)

    def opens_picture(self, image_id: int, signature: str) -> bool:
        return self._verify(f"picture {image_id}", signature)

    def _sign(self, claim: str, until: int) -> str:
        return (
            f"{until}." + hmac.digest(self._key, f"{claim} {until}".encode(), "sha256")[:16].hex()
        )

    def _verify(self, claim: str, signature: str) -> bool:
        until = signature.partition(".")[0]
        if not (until.isascii() and until.isdigit() and len(until) < 16):
            return False
        return int(until) > time.time() and _equal(signature, self._sign(claim, int(until)))


def _equal(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(errors="replace"), other.encode(errors="replace"))
