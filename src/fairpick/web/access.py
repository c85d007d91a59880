"""Who may talk to the server: the secret of each link, and the addresses that it answers to."""

import json
import re
import secrets
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from fairpick.errors import FairpickError
from fairpick.io.atomic import atomic

LINKS_FILE = "serve-links.json"
OWNER, LABELLER = "owner", "labeller"
# Any port, since a tunnel may use another than the server's own.
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?")
_TOKEN = re.compile(r"[\w-]{32,}", re.ASCII)


@dataclass(frozen=True, repr=False)
class Tokens:
    owner: str
    labeller: str

    @classmethod
    def of(cls, folder: Path, *, renew: bool = False) -> Self:
        """The project's tokens. They are kept, so that links and open pages outlive a restart."""
        path = folder / LINKS_FILE
        if renew or not path.exists():
            tokens = cls(secrets.token_urlsafe(24), secrets.token_urlsafe(24))
            with atomic(path) as temporary:
                temporary.chmod(0o600)
                temporary.write_bytes(json.dumps(asdict(tokens)).encode())
        try:
            tokens = cls(**json.loads(path.read_bytes()))
            if _TOKEN.fullmatch(tokens.owner) and _TOKEN.fullmatch(tokens.labeller):
                return tokens
        except (ValueError, TypeError):
            pass
        raise FairpickError(f"{path} is damaged. Make new links with --new-links.")

    def role(self, authorization: str) -> str | None:
        """Whose token an Authorization header holds."""
        scheme, _, token = authorization.partition(" ")
        for role, secret in asdict(self).items():
            if scheme.lower() == "bearer" and secrets.compare_digest(token.encode(), secret.encode()):
                return role
        return None


class Site:
    """The server's addresses: loopback, and ``url`` if the team reaches it by another."""

    def __init__(self, url: str | None = None) -> None:
        self.url = self._host = self._origin = None
        if url is None:
            return
        try:
            parts = urlsplit(url)
            name, port = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError:
            name = ""
        if not name or parts.scheme not in ("http", "https") or parts.query or parts.fragment or parts.username:
            raise FairpickError(f"--url must be like https://label.example.org or http://my-laptop:8765, got {url!r}.")
        # As a browser writes it.
        self._host = f"[{name}]" if ":" in name else name
        self._host += "" if port in (None, {"http": 80, "https": 443}[parts.scheme]) else f":{port}"
        self._origin = f"{parts.scheme}://{self._host}"
        self.url = f"{self._origin}{parts.path.rstrip('/')}/"

    def has_host(self, host: str) -> bool:
        return host.lower() == self._host or _LOOPBACK.fullmatch(host.lower()) is not None

    def has_origin(self, origin: str, host: str) -> bool:
        """Whether the request comes from one of the server's own pages. Another port is another site."""
        return origin == self._origin or (_LOOPBACK.fullmatch(host) is not None and origin == f"http://{host}")
