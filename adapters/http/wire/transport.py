"""Sends requests to one origin, within limits of time and size. Only this module imports httpx."""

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

from ..config.client import ClientConfig
from ..plan import Request
from ..records import encode, text_of

MAX_REDIRECTS = 5
_POLL_SECONDS = 0.05


class Reply(NamedTuple):
    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes


class Passing(SourceError):
    """A failure that a second try may not meet."""


class Transport:
    """Each request runs in its own thread, so that the wait for it can end whatever the server does."""

    def __init__(self, origin: str, config: ClientConfig, stopped: threading.Event) -> None:
        self.config = config
        self.stopped = stopped
        self.sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self.lock = threading.Lock()
        self.sent = threading.Event()
        self.origin = _origin(httpx.URL(origin))
        headers = {"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": "ctxfs"}
        # Plain HTTP needs no certificates, which are slow to load, and must not show its credentials to HTTP_PROXY.
        is_tls = self.origin.startswith("https:")
        self.http = httpx.Client(headers=headers, timeout=config.timeout, verify=is_tls, trust_env=is_tls)

    def start(self, request: Request, headers: Mapping[str, str], secret_params: Mapping[str, str]) -> Future[Reply]:
        reply: Future[Reply] = Future()

        def work() -> None:
            try:
                reply.set_result(self._send(request, headers, secret_params))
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

    def _send(self, request: Request, headers: Mapping[str, str], secret_params: Mapping[str, str]) -> Reply:
        url = httpx.URL(request.url)
        params = {name: value if isinstance(value, list) else text_of(value) for name, value in request.params.items()}
        url = url.copy_merge_params(params) if params else url
        content = None if request.json is None else encode(request.json)
        form = request.form and {name: text_of(value) for name, value in request.form.items()}
        headers = {"Content-Type": "application/json", **headers} if content else headers
        for _ in range(MAX_REDIRECTS + 1):
            if _origin(url) != self.origin or url.userinfo:
                raise SourceError(
                    f"the API pointed to {_origin(url)[:100]!r}, which is not its configured origin",
                    "if the API has moved there, change base_url; if it is a login page, check the token",
                )
            target = url.copy_merge_params(secret_params) if secret_params else url
            with self.http.stream(
                request.method, target, headers=headers, content=content, data=form, extensions={"trace": self._trace}
            ) as response:
                if not response.next_request:
                    return Reply(str(url), response.status_code, response.headers, self._body(response))
                url = response.next_request.url
                if request.method != "GET" and url.path.rstrip("/") != target.path.rstrip("/"):
                    raise SourceError("the API redirected a POST to another path", "check the endpoint's path")
        raise SourceError(f"the API redirected over {MAX_REDIRECTS} times", "check base_url and the endpoint's path")

    def _body(self, response: httpx.Response) -> bytes:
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
        if event.endswith(("receive_response_headers.started", ".failed")):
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
                return Passing("the reply was cut off or garbled", "read .refresh to try again")
        return SourceError("the page's address is not a valid URL", "check the endpoint's path and paginator")


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"
