"""Sends requests to one origin, within limits of time and size. Only this module imports httpx.

Errors quote nothing that the server sent but a host's name, so they cannot carry its words or our token.
"""

import socket
import threading
import time
import weakref
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple

import httpx

from overlay.contract import SourceError, check_cancelled

from .config import ClientConfig

MAX_REDIRECTS = 5
_POLL_SECONDS = 0.05
_REMEDIES = {
    400: "check the endpoint's params",
    401: "check that client.auth has a valid token",
    403: "check that the token may read this, and that its rate limit is not spent",
    404: "check base_url and the endpoint's path",
    429: "raise the source's ttl, or ask for larger pages in the endpoint's params",
}


class Reply(NamedTuple):
    url: str
    headers: Mapping[str, str]
    body: bytes


class Client:
    """Each request runs in its own thread, so that the wait for it can end whatever the server does."""

    def __init__(self, config: ClientConfig, stopped: threading.Event) -> None:
        self.config = config
        self.stopped = stopped
        self.sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self.lock = threading.Lock()
        self.sent = threading.Event()
        headers = httpx.Headers({"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": "ctxfs"})
        headers.update(config.headers)
        if config.auth:
            headers["Authorization"] = f"Bearer {config.auth.token}"
        self.http = httpx.Client(headers=headers, timeout=config.timeout)
        self.origin = _origin(httpx.URL(config.base_url))

    def start(self, link: str, base: str = "", params: Mapping[str, Any] | None = None) -> Future[Reply]:
        """Begin a GET of `link`, which may be relative to `base`."""
        reply: Future[Reply] = Future()

        def work() -> None:
            try:
                url = httpx.URL(link)
                url = httpx.URL(base).join(url) if url.is_relative_url else url
                reply.set_result(self._get(url.copy_merge_params(params) if params else url))
            except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
                reply.set_exception(self._explain(error))
            except Exception as error:
                reply.set_exception(error)

        if not self.stopped.is_set():
            self.sent.clear()
            threading.Thread(target=work, name="http request", daemon=True).start()
            self.sent.wait(_POLL_SECONDS)  # Else the caller keeps the GIL, and the server sits idle.
        return reply

    def wait(self, reply: Future[Reply]) -> Reply:
        deadline = time.monotonic() + self.config.timeout
        while not self.stopped.is_set():
            check_cancelled()
            with suppress(TimeoutError):
                return reply.result(_POLL_SECONDS)
            if time.monotonic() > deadline:
                self._hang_up()
                raise self._too_slow()
        raise SourceError("the source was closed")

    def close(self) -> None:
        self._hang_up()
        self.http.close()

    def _get(self, url: httpx.URL) -> Reply:
        for _ in range(MAX_REDIRECTS + 1):
            if _origin(url) != self.origin or url.userinfo:
                raise SourceError(
                    f"the API pointed to {_origin(url)[:100]!r}, which is not its configured origin",
                    "if the API has moved there, change base_url; if it is a login page, check the token",
                )
            with self.http.stream("GET", url, extensions={"trace": self._trace}) as response:
                if not response.next_request:
                    return Reply(str(url), response.headers, self._body(response))
                url = response.next_request.url
        raise SourceError(f"the API redirected over {MAX_REDIRECTS} times", _REMEDIES[404])

    def _body(self, response: httpx.Response) -> bytes:
        if (status := response.status_code) != 200:
            raise SourceError(
                f"the API answered {status} {httpx.codes.get_reason_phrase(status)}".strip(),
                _REMEDIES.get(status, "check the API's health, then read .refresh"),
            )
        chunks, size = [], 0
        for chunk in response.iter_bytes():
            chunks.append(chunk)
            if (size := size + len(chunk)) > self.config.max_response_size:
                raise SourceError(
                    f"the reply is over {self.config.max_response_size:,.0f} bytes",
                    "ask for smaller pages in the endpoint's params, or raise client.max_response_size",
                )
        return b"".join(chunks)

    def _trace(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith("receive_response_headers.started"):
            self.sent.set()
        elif event.endswith(("connect_tcp.complete", "start_tls.complete")):
            with self.lock:
                self.sockets.add(details["return_value"].get_extra_info("socket"))

    def _hang_up(self) -> None:
        """Wake any thread that is blocked on the server. Closing its socket would not."""
        with self.lock:
            for connection in self.sockets:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def _too_slow(self) -> SourceError:
        return SourceError(
            f"{self.origin} gave no whole reply within {self.config.timeout:g} s",
            "check the API's health, or raise client.timeout",
        )

    def _explain(self, error: Exception) -> SourceError:
        match error:
            case httpx.TimeoutException():
                return self._too_slow()
            case httpx.ConnectError() | httpx.ProxyError():
                return SourceError(
                    f"cannot connect to {self.origin}: {error}", "check base_url, and that the API is running"
                )
            case httpx.HTTPError():
                return SourceError("the reply was cut off or garbled", "read .refresh to try again")
        return SourceError("the page's address is not a valid URL", "check the endpoint's path and paginator")


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"
