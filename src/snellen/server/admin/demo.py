"""A server full of synthetic boards and entries, made from each benchmark's own demo files."""

from __future__ import annotations

import json
import secrets
import tomllib
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

import msgspec

from snellen.api.registry import installed_benchmarks
from snellen.clients.uploads import prepare_upload
from snellen.core.benchmark import AnyBenchmark
from snellen.core.context import Progress
from snellen.core.hooks import DemoFiles
from snellen.core.source import Source
from snellen.formats.atomic import write_text
from snellen.server.admin.starter import preset, preset_names
from snellen.server.boards import Board
from snellen.server.rules import accounts, submissions
from snellen.server.scoring.task import ScoringOutcome, ScoringTask, score
from snellen.server.scoring.worker import Worker
from snellen.server.site import Site
from snellen.server.store.tables import Account

EMAIL = "demo@example.org"
_SERVER = {
    "title": "Vision evaluation server",
    "description": "Upload your predictions, and have them scored against labels that stay hidden.",
    "notice": "This is a demonstration. All labels, entries and names are synthetic.",
    "accounts": "approval",
}
_ABOUT = "A synthetic entry: its predictions were generated, and no model was trained."
_ANONYMOUS = {"anonymous": "yes", "venue": "Example Conference", "paper_id": "1234"}
# Each is a demo model and the form that it is sent with. The last is the visitor's to publish.
_ENTRIES = (
    ("baseline", {"name": "Baseline", "contributors": "Team A", "public": "yes"}),
    ("improved", {"name": "Improved", "contributors": "Team B", "public": "yes"}),
    ("improved", {"name": "Under review", "public": "yes", **_ANONYMOUS}),
    ("improved", {"name": "My model", "contributors": "Demo team"}),
)


class DemoSite:
    """Writes the files and the config into a folder; `fill` then adds accounts and entries."""

    def __init__(self, folder: Path) -> None:
        self.config, self._folder = folder / "snellen.toml", folder
        self._files: dict[str, DemoFiles] = {}
        self._verdicts: dict[tuple[object, ...], ScoringOutcome] = {}
        boards = []
        for rules in sorted(installed_benchmarks(), key=lambda one: one.name not in preset_names()):
            (folder / rules.name).mkdir()
            if files := rules.demo(folder / rules.name, 0):
                self._files[rules.name] = files
                boards += _boards(rules, files)
        write_text(self.config, f"server = {_toml(_SERVER)}\nboards = {_toml(boards)}\n")

    def fill(self, site: Site, progress: Progress) -> str:
        """Submit and score the entries as any others are, and say how to join in."""
        password = secrets.token_urlsafe(9)
        invitation = accounts.invite(site, EMAIL)
        visitor = accounts.invited(site, invitation)
        accounts.join(site, invitation, {"name": "Demo", "password": password})
        with progress("Scoring the entries", len(site.boards)) as advance:
            for board in site.boards.values():
                self._enter(site, board, visitor)
                Worker(site, self._score).drain()
                advance(1)
        return (
            f"\n  Log in as   {EMAIL}  {password}"
            f"\n  API token   {accounts.new_token(site, visitor, 'Demo')}"
            f"\n  Files to upload are in {self._folder / 'to-upload'}"
            "\n  Ctrl-C stops the server and deletes everything."
        )

    def _enter(self, site: Site, board: Board, visitor: Account) -> None:
        uploads = {model: self._upload(board, model) for model in ("baseline", "improved")}
        reveal_on = (site.now() + timedelta(days=90)).date().isoformat()
        for place, (model, form) in enumerate(_ENTRIES if board.config.retention else ()):
            team = f"{board.id}-{place}@example.org"  # one each, so that no quota is in the way
            owner = (
                accounts.invited(site, accounts.invite(site, team)) if "public" in form else None
            )
            upload = site.storage.receive()
            for name, content in uploads[model].items():
                upload.begin(name)
                upload.write(content)
                upload.end()
            values = {"description": _ABOUT, "agree": "yes"} | form
            if "anonymous" in form:
                values["reveal_on"] = reveal_on
            submissions.accept(site, board, owner or visitor, values, upload)

    def _upload(self, board: Board, model: str) -> Mapping[str, bytes]:
        rules = board.rules
        sources = [Source.of(path, "predictions") for path in self._files[rules.name].models[model]]
        options = rules.options.parse(board.options)
        files = prepare_upload(rules, sources, options, board.config.max_files)
        for name, content in files.items():
            path = self._folder / "to-upload" / rules.name / model / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return files

    def _score(self, task: ScoringTask) -> ScoringOutcome:
        """The same files come several times, and are ours: score each once, in this process."""
        key = (task.benchmark, *(file.sha256 for file in task.files))
        if key not in self._verdicts:
            self._verdicts[key] = msgspec.structs.replace(score(task), log="")
        return self._verdicts[key]


def _boards(rules: AnyBenchmark, files: DemoFiles) -> list[dict[str, object]]:
    """A benchmark's preset boards, or one plain board, pointed at the demo's files."""
    plain = [{"id": rules.name, "benchmark": rules.name, "split": "test", "max_files": 20}]
    boards = tomllib.loads(preset(rules.name))["boards"] if rules.name in preset_names() else plain
    paths = {"truth": files.truth, "public": files.public or files.truth, "options": files.options}
    return [board | paths for board in boards]


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{key} = {_toml(one)}" for key, one in value.items() if one is not None)
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, default=str, ensure_ascii=False)
