"""Which `Host` headers a server on loopback answers.

A web page can point a name of its own at 127.0.0.1, and then read the server's answers as its own
(DNS rebinding). Such requests carry that name.
"""

from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_REFUSAL = "This server answers only to localhost. Start it with --allow-host NAME for another."


def is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def answering_only(app: ASGIApp, names: Collection[str]) -> ASGIApp:
    """`app`, for requests to loopback names and to `names`."""
    allowed = {_name_in(name) for name in names} - {""}

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            name = _name_in(Headers(scope=scope).get("host", "localhost"))
            if not (is_loopback(name) or name in allowed):
                await JSONResponse({"detail": _REFUSAL}, 400)(scope, receive, send)
                return
        await app(scope, receive, send)

    return guarded


def _name_in(host: str) -> str:
    """Without the port, and empty for what is no host."""
    try:
        return (urlsplit(f"//{host}").hostname or "").rstrip(".")
    except ValueError:
        return ""
