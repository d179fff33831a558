"""One request, tried until it has an answer: judged by status and body, renewed, paced and retried."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from http.client import responses
from typing import Any, NamedTuple

from overlay.contract import SourceError

from ..config.client import ClientConfig, first_holding
from ..config.resources import Endpoint
from ..plan import Request
from ..records import parse, pick_all, text_of
from .auth import Credentials
from .pacing import Pacer, retry_after, until_reset
from .transport import Passing, Reply, Transport

RETRY_DELAYS = (0.2, 0.8)
THROTTLE_DELAYS = (1, 4, 15, 60, 120, 300)  # Where the API names no wait.
_REMEDIES = {
    400: "check the endpoint's params",
    401: "check that client.auth has a valid token",
    403: "check that the token may read this",
    404: "check base_url and the endpoint's path",
}


class Refused(SourceError):
    """The API is well, but will not answer this request."""


class Throttled(SourceError):
    def __init__(self, seconds: float | None) -> None:
        super().__init__("the API keeps asking us to slow down", "lower client.rate, or raise the source's ttl")
        self.seconds = seconds


class Answer(NamedTuple):
    reply: Reply
    body: Any = None
    is_ignored: bool = False  # An error that the config reads as "no records".


class Client:
    def __init__(self, config: ClientConfig, credentials: Credentials, pacer: Pacer, stopped: threading.Event) -> None:
        self.config, self.credentials, self.pacer, self.stopped = config, credentials, pacer, stopped
        self.transport = Transport(config.base_url, config, stopped)

    def close(self) -> None:
        self.transport.close()

    def begin(self, request: Request, endpoint: Endpoint, etag: str = "") -> Callable[[], Answer]:
        """Send it now if the budget allows, so that the server works while the caller does."""

        def send() -> Callable[[], Reply]:
            self.pacer.take_turn()
            headers = self.config.headers | self.credentials.headers() | ({"If-None-Match": etag} if etag else {})
            pending = self.transport.start(request, headers, self.credentials.params())
            return lambda: self.transport.wait(pending)

        sent = send() if self.pacer.delay() <= 0 else None

        def finish() -> Answer:
            retries, throttles, may_renew = list(RETRY_DELAYS), list(THROTTLE_DELAYS), self.credentials.can_renew
            receive = sent
            while True:
                try:
                    reply = (receive or send())()
                    if reply.status != 401 or not may_renew:
                        return Answer(reply) if etag and reply.status == 304 else self._judge(reply, endpoint)
                    self.credentials.access_token, may_renew = "", False
                except Throttled as throttled:
                    delay = throttles.pop(0) if throttles else None
                    unnamed = max(delay or 60, self.config.backoff)
                    self.pacer.hold_off(unnamed if throttled.seconds is None else throttled.seconds)
                    if delay is None:
                        raise
                except Passing:
                    if not retries or self.stopped.wait(retries.pop(0)):
                        raise
                receive = None

        return finish

    def _judge(self, reply: Reply, endpoint: Endpoint) -> Answer:
        status, body = reply.status, None
        if status == 200:
            body = parse(reply.body)
        else:
            with suppress(SourceError):
                body = parse(reply.body)
        asked, reset = retry_after(reply.headers), until_reset(reply.headers)
        wait = reset if asked is None else asked
        is_throttled = status in (429, 529) or (status in (403, 503) and wait is not None)
        if is_throttled or first_holding(self.config.throttled_when, body):
            raise Throttled(wait)
        if reset:
            self.pacer.hold_off(reset)
        rule = first_holding(self.config.error_when, body)
        if status == 200 and not rule:
            return Answer(reply, body)
        for action in endpoint.response_actions:
            if action.status_code in (None, status) and action.content.encode() in reply.body:
                return Answer(reply, is_ignored=True)

        cause = (
            "the API reported an error" if status == 200 else f"the API answered {status} {responses.get(status, '')}"
        )
        if rule and (said := pick_all(body, rule.message_path) if rule.message_path else []):
            words = self.credentials.context.secrets.scrub(text_of(said[0]))
            cause += ": " + re.sub(r"[^\w ,.'-]+", " ", words, flags=re.ASCII)[:120]
        elif rule and rule.message and status == 200:
            raise Refused(rule.message)
        remedy = _REMEDIES.get(status, "check the token's rights and the API's health, then read .refresh")
        raise (Passing if status >= 500 else SourceError if status == 401 else Refused)(cause.strip(), remedy)
