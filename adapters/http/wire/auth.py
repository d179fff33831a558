"""What proves who we are, and the renewal of OAuth tokens."""

import hashlib
import re
import threading
from contextlib import closing

from overlay.contract import Context, SourceError

from ..config.auth import ApiKey, Basic, Bearer, ClientCredentials, RefreshToken
from ..config.client import ClientConfig
from ..plan import Request
from ..records import parse, pick


class Credentials:
    """Lasts as long as the source. An access token is used until the API refuses it."""

    def __init__(self, config: ClientConfig, context: Context, stopped: threading.Event) -> None:
        self.config, self.context, self.stopped = config, context, stopped
        self.can_renew = isinstance(config.auth, ClientCredentials)
        self.access_token = ""

    def params(self) -> dict[str, str]:
        auth = self.config.auth
        return {auth.name: auth.api_key} if isinstance(auth, ApiKey) and auth.location == "query" else {}

    def headers(self) -> dict[str, str]:
        match auth := self.config.auth:
            case Bearer():
                return {"Authorization": f"Bearer {auth.token}"}
            case Basic():
                return {"Authorization": f"Basic {auth.encoded()}"}
            case ApiKey(location="header"):
                return {auth.name: auth.api_key}
            case ClientCredentials():
                self.access_token = self.access_token or self._new_token(auth)
                return {"Authorization": f"Bearer {self.access_token}"}
        return {}

    def _new_token(self, auth: ClientCredentials) -> str:
        from .transport import Transport

        form = {"grant_type": "client_credentials", "client_id": auth.client_id} | auth.access_token_request_data
        form |= {"client_secret": auth.client_secret} if auth.client_secret else {}
        kept = None
        if isinstance(auth, RefreshToken):
            # Some servers replace the refresh token at each use, and the one in the config is then spent.
            kept = self.context.data_dir / f"refresh-{hashlib.sha256(auth.refresh_token.encode()).hexdigest()[:16]}"
            token = kept.read_text() if kept.exists() else auth.refresh_token
            form |= {"grant_type": "refresh_token", "refresh_token": self._secret(token)}
        with closing(Transport(auth.access_token_url, self.config, self.stopped)) as transport:
            reply = transport.wait(transport.start(Request(auth.access_token_url, "POST", form=form), {}, {}))
        if reply.status != 200:
            raise SourceError(f"the token server answered {reply.status}", "check the credentials in client.auth")
        body = parse(reply.body)
        if kept and (token := pick(body, "refresh_token")) and token != form["refresh_token"]:
            draft = kept.with_suffix(".new")
            draft.touch(0o600)
            draft.write_text(self._secret(token))
            draft.replace(kept)
        return self._secret(pick(body, "access_token"))

    def _secret(self, token: object) -> str:
        if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token):
            raise SourceError("the token server sent no usable token", "check client.auth")
        self.context.secrets.add(token)
        return token
