"""Follow the manual as a new user would: from a wheel, in an empty folder, with no extras.

Runs every `sh` and `python` block of the README, and the `python` blocks of the API page. Then
installs from the git URL and runs the demo again. Called by `make test-install`.
"""

import os
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert found, f"{page} has no {language} block"
    return "\n".join(found)


def run(*command, **where):
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **where
    )
    if done.returncode:
        raise SystemExit(f"{command} exited {done.returncode}:\n{done.stdout}")
    return done.stdout


def follow(folder):
    programs = folder / "venv" / "bin"
    venv.create(programs.parent, with_pip=True)
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    environment.pop("PYTHONPATH", None)
    install = (programs / "pip", "install", "--quiet")

    run(sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT)
    run(*install, *(folder / "dist").glob("*.whl"))
    run("bash", "-ec", blocks("README.md", "sh"), cwd=folder, env=environment)
    for page in ("README.md", "docs/python.md"):
        run(programs / "python", "-c", blocks(page, "python"), cwd=folder / "snellen-demo" / "coco")

    run(
        *install,
        "--no-deps",
        "--force-reinstall",
        f"git+{ROOT.as_uri()}",
        ROOT / "examples" / "top1",
    )
    assert "synthetic" in run(programs / "snellen", "demo", "-o", "again", cwd=folder)
    assert "top1" in run(programs / "snellen", "score", "--help", cwd=folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        follow(Path(empty))
    print("The manual's examples run from a wheel, and the demo from the git URL.")
