"""The client of an evaluation server: it uploads once, however often it has to ask."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from time import monotonic, sleep
from typing import Self, TypeVar
from urllib.parse import quote

import httpx2
import msgspec

from snellen.core.context import Progress, no_progress
from snellen.core.errors import Fault, InputError, Notice, SnellenError, UnfinishedError, shown

T = TypeVar("T")
_ROUNDS = 4
_PIECE = 256 * 1024
_TIMEOUT = httpx2.Timeout(60, connect=10, read=900)  # a board that keeps nothing scores at once
_QUICK = httpx2.Timeout(30, connect=10)
_FIXES = {
    "bad_token": "make a token on the server's account page, and set SNELLEN_TOKEN to it",
    "token_required": "set SNELLEN_TOKEN to it",
    "not_found": "use the board's id, as it stands in the address of its page",
    "missing_declaration": "add --agree, if it is true",
    "missing_anonymous": "add --anonymous, or leave out --venue, --paper-id and --reveal-on",
    "bad_email": "add --email",
    "quota_exceeded": "submit again then; without --public, a public quota does not apply",
    "rate_limited": "wait until then",
    "board_not_open": "submit again then",
    "board_closed": "see the board's page for what is still open",
}


class BoardPolicy(msgspec.Struct):
    """The part of a board's policy that a client needs. Servers may send more."""

    id: str
    title: str
    benchmark: str
    options: dict[str, object]
    retention: bool
    declaration: str
    max_file_bytes: int
    max_files: int
    precision: int
    other_url: str
    submission_quota: object = None
    phase: str | None = None  # None from the first release, which has neither `strict` nor dates


class ReleasedScores(msgspec.Struct):
    """The numbers that a server released."""

    metrics: dict[str, int | float | None]
    intervals: dict[str, tuple[float, float]]
    signature: str
    headline: list[str]
    withheld: int
    cautions: list[str]


class Owner(msgspec.Struct):
    """What a server tells only the sender."""

    errors: list[Notice] = []
    warnings: list[Notice] = []
    queue_position: int | None = None
    held: bool = False  # stopped at its warnings


class SentEntry(msgspec.Struct):
    """A submission, or the result from a board that keeps nothing, which has no id."""

    state: str
    id: str | None = None
    public: bool = False
    scores: ReleasedScores | None = None
    owner: Owner | None = None
    warnings: list[Notice] = []

    @property
    def is_pending(self) -> bool:
        """Whether it is still to be scored."""
        return self.state in ("queued", "running")


class _Refusal(msgspec.Struct):
    errors: list[Notice]


class _UnavailableError(Exception):
    """This instance cannot do it now. Another may, or this one later."""


class _ScoringFailedError(_UnavailableError):
    """This instance took the file, and could not score it. Only another instance may do better."""

    def __init__(self, errors: list[Notice]) -> None:
        super().__init__(errors[0].message)
        self.errors = errors


class Server:
    """A server and its backup. Each request goes to whichever answered last, then to the other."""

    def __init__(
        self,
        url: str,
        backup: str | None = None,
        token: str | None = None,
        *,
        tell: Callable[[str], None] = lambda text: None,
        progress: Progress = no_progress,
        pause: float = 1.0,
    ) -> None:
        self._urls = [_base(one) for one in (url, backup) if one]
        self._main = self._urls[0]
        self._tell, self._progress, self._pause = tell, progress, pause
        if token and not (token.isascii() and token.strip().isprintable()):
            fix = "copy it again from the server's account page"
            raise InputError("", "", "the API token is garbled", fix, code="bad_token")
        headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self._client = httpx2.Client(headers=headers, timeout=_QUICK)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._client.close()

    @property
    def url(self) -> str:
        """The instance that answered last."""
        return self._urls[0]

    def board(self, board_id: str) -> BoardPolicy:
        """Ask for a board's policy, and learn of the server's backup if none was given."""
        board = self._get(BoardPolicy, f"/api/v1/boards/{quote(board_id, safe='')}")
        is_weaker = self.url.startswith("https:") and not board.other_url.startswith("https:")
        if len(self._urls) == 1 and board.other_url and not is_weaker:
            self._urls.append(_base(board.other_url))
        return board

    def ask_admission(self, board: BoardPolicy, public: bool) -> None:
        """Be refused for the board's dates or a spent quota now, and not after a long upload."""
        self._get(BoardPolicy, f"/api/v1/boards/{board.id}/admission?public={public}")

    def decide(self, entry: SentEntry, go_on: bool) -> SentEntry:
        """Have an upload scored that was held at its warnings, or else discard it."""
        path = f"/api/v1/submissions/{entry.id}/{'confirm' if go_on else 'cancel'}"
        return self._ask(SentEntry, lambda url: self._client.build_request("POST", url + path))

    def send(
        self, board: BoardPolicy, files: Mapping[str, bytes], fields: Mapping[str, str], key: str
    ) -> SentEntry:
        """Upload. Every try carries the same key, so a lost reply cannot make a double."""
        path = f"/api/v1/boards/{board.id}/{'submissions' if board.retention else 'score'}"
        parts = [("file", (name, content)) for name, content in files.items()]
        form = httpx2.Request("POST", self.url, data=fields, files=parts)
        body = form.read()
        headers = {name: form.headers[name] for name in ("Content-Type", "Content-Length")}
        headers["Idempotency-Key"] = key

        def request(url: str) -> httpx2.Request:
            content = self._counted(body)
            return self._client.build_request(
                "POST", url + path, content=content, headers=headers, timeout=_TIMEOUT
            )

        return self._ask(SentEntry, request)

    def wait(self, entry: SentEntry, seconds: float) -> SentEntry:
        """Ask until a submission has been scored. An outage loses nothing, so it is waited out."""
        deadline, pause, said = monotonic() + seconds, self._pause / 4, ""
        while entry.is_pending and monotonic() < deadline:
            place = entry.owner and entry.owner.queue_position
            if said != (said := f"queued, at place {place}" if place else entry.state):
                self._tell(said)
            sleep(pause)
            pause = min(pause * 1.5, self._pause * 5)
            try:
                entry = self._get(SentEntry, f"/api/v1/submissions/{entry.id}")
            except UnfinishedError:
                continue
        return entry

    def _counted(self, body: bytes) -> Iterator[bytes]:
        with self._progress("Uploading, KB", -(-len(body) // 1024)) as advance:
            for start in range(0, len(body), _PIECE):
                piece = body[start : start + _PIECE]
                yield piece
                advance(-(-len(piece) // 1024))

    def _get(self, kind: type[T], path: str) -> T:
        return self._ask(kind, lambda url: self._client.build_request("GET", url + path))

    def _ask(self, kind: type[T], request: Callable[[str], httpx2.Request]) -> T:
        causes: dict[str, _UnavailableError] = {}
        for attempt in range(_ROUNDS):
            sleep(self._pause * (2**attempt - 1))
            for url in list(self._urls):
                try:
                    answer = self._try(kind, url, request(url))
                except _UnavailableError as error:
                    causes[url] = error
                    continue
                if url != self.url:
                    self._tell(f"{self.url} is unavailable ({causes[self.url]}); using {url}")
                    self._urls.reverse()
                return answer
            for cause in causes.values():
                if isinstance(cause, _ScoringFailedError):
                    raise refusal(UnfinishedError, cause.errors)
        fix = "try again later" + ("" if len(self._urls) > 1 else ", or name another with --backup")
        raise UnfinishedError.of(
            Fault("server_unavailable", url, "", f"is unavailable ({cause})", fix)
            for url, cause in causes.items()
        )

    def _try(self, kind: type[T], url: str, request: httpx2.Request) -> T:
        try:
            response = self._client.send(request)
        except httpx2.TransportError as error:
            raise _UnavailableError(str(error) or type(error).__name__) from None
        try:
            if response.is_success:
                return msgspec.json.decode(response.content, type=kind)
            errors = msgspec.json.decode(response.content, type=_Refusal).errors
        except msgspec.DecodeError:
            errors = []
        code = errors[0].code if errors else ""
        if code in ("rate_limited", "time_limit", "memory_limit"):
            raise refusal(UnfinishedError, errors)
        if errors and response.status_code == 500 and request.url.path.endswith("/score"):
            raise _ScoringFailedError(errors)
        # A backup with a database of its own knows neither the token nor the submission.
        is_stranger = url != self._main and code in ("bad_token", "not_found", "")
        if response.is_server_error or is_stranger:
            raise _UnavailableError(errors[0].message if errors else f"HTTP {response.status_code}")
        raise refusal(InputError, errors) if errors else _not_ours(url, response)


def refusal(kind: type[SnellenError], errors: list[Notice]) -> SnellenError:
    """Turn a server's causes into an error of ours, keeping their codes."""
    parts = [(one.code, *one.message.partition("\n  fix: ")[::2]) for one in errors]
    otherwise = "mend that, and submit again" if kind is InputError else "try again later"
    return kind.of(
        Fault(code, "", "", problem, fix or _FIXES.get(code, otherwise))
        for code, problem, fix in parts
    )


def _not_ours(url: str, response: httpx2.Response) -> InputError:
    if response.status_code == 413:
        fix = "tell the organisers that their proxy's limit is below the board's"
        return InputError(url, "", "refused the upload for its size", fix, code="too_large")
    moved = response.headers.get("location")
    fix = f"it points to {moved}: give that server's address" if moved else "check the address"
    problem = f"does not answer as a Snellen server does (HTTP {response.status_code})"
    return InputError(url, "", problem, fix, code="not_a_server")


def _base(url: str) -> str:
    try:
        parsed = httpx2.URL(url)
    except httpx2.InvalidURL:
        parsed = httpx2.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        fix = "give it in full, as https://eval.example.org"
        raise InputError("", "", f"{shown(url)} is not a server's address", fix, code="bad_url")
    return url.rstrip("/")
