"""HTTP requests to one secret address. No error or log line made here holds any part of it."""

import os
import ssl
import time
from http import HTTPStatus

import httpx2
from pydantic import SecretStr

from streamdet.errors import UsageError

_TIMEOUT_S = 10.0
_MOST_ANSWER_BYTES = 4 * 2**20
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 5.0
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class DeliveryError(Exception):
    """The request failed, or was not answered with 2xx."""


class RefusalError(DeliveryError):
    """It was answered."""


class Endpoint:
    """Follows no redirect, as that would hand the message to an address that nobody set."""

    def __init__(self, name: str, address: str, token: SecretStr | None) -> None:
        self.name = name
        headers = {"User-Agent": "streamdet", "Content-Type": "application/json"}
        try:
            self._url = httpx2.URL(address)
            self._url.raw_host.decode().encode("idna")  # as the resolver will
        except httpx2.InvalidURL, ValueError:
            raise UsageError(f"the address of {name} is not valid; check it") from None
        if token:
            if self._url.userinfo:
                raise UsageError(f"{name} has both a token and a login in its address; keep one")
            headers["Authorization"] = f"Bearer {token.get_secret_value()}"
        self._client = httpx2.Client(headers=headers, timeout=_TIMEOUT_S)

    def request(self, method: str, path: str = "", body: bytes | None = None) -> bytes:
        """The answer's body, cut short if it is huge or slow. `path` extends the address's."""
        url = self._url.copy_with(path=self._url.path.rstrip("/") + path) if path else self._url
        answer, deadline_s = bytearray(), time.monotonic() + _TIMEOUT_S
        try:
            with self._client.stream(method, url, content=body) as response:
                if not response.is_success:
                    code = response.status_code
                    raise RefusalError(f"it answered {code} {_PHRASES.get(code, '')}".rstrip())
                for chunk in response.iter_bytes():
                    answer += chunk
                    if len(answer) > _MOST_ANSWER_BYTES or time.monotonic() > deadline_s:
                        break
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise DeliveryError(_cause(error)) from None
        return bytes(answer)

    def close(self) -> None:
        self._client.close()


class Backoff:
    """The pause after a failure, which doubles while failures go on."""

    def __init__(self) -> None:
        self._pause_s = _FIRST_PAUSE_S
        self._until_s = 0.0

    def is_waiting(self) -> bool:
        return time.monotonic() < self._until_s

    def note_failure(self) -> None:
        self._until_s = time.monotonic() + self._pause_s
        self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)

    def note_success(self) -> None:
        self._pause_s = _FIRST_PAUSE_S


def _cause(error: Exception) -> str:
    """In our own words, since the libraries' may name the host."""
    if isinstance(error, httpx2.TimeoutException):
        return f"no answer within {_TIMEOUT_S:.0f} s"
    inner: BaseException | None = error
    while inner is not None:
        if isinstance(inner, ssl.SSLCertVerificationError):
            return "its TLS certificate is not trusted, or names another host; see SSL_CERT_FILE"
        if isinstance(inner, ssl.SSLError):
            return "the TLS handshake failed"
        if isinstance(inner, OSError) and inner.errno:
            # The resolver's codes are negative.
            return os.strerror(inner.errno).lower() if inner.errno > 0 else "its host is unknown"
        inner = inner.__cause__ or inner.__context__
    return f"the request failed ({type(error).__name__})"
