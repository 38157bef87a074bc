"""A throw-away PostgreSQL cluster on a Unix socket, for the server's tests and benchmark."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def postgres_programs() -> Path | None:
    """The folder of `initdb` and `pg_ctl`: Debian's newest, or else the one on PATH."""
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    found = max(debian, key=lambda path: float(path.parts[-3]), default=shutil.which("initdb"))
    return Path(found).parent if found else None


@contextmanager
def postgres_cluster(programs: Path, *, durable: bool) -> Iterator[str]:
    """Start a cluster in a temporary folder, and give the URL of its database."""
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    # A socket's path has at most about 100 characters, and that user must be able to reach it.
    with tempfile.TemporaryDirectory(prefix="snellen-pg-", dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program: str, *arguments: str) -> None:
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "snellen", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        settings = f"-c listen_addresses='' -k {folder} -c fsync={'on' if durable else 'off'}"
        run("pg_ctl", "start", "-l", f"{folder}/log", "-o", settings)
        try:
            yield f"postgresql://snellen@/postgres?host={folder}"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
