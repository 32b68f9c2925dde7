"""Check that the core installs from wheels alone on every supported platform. It needs uv and a package index."""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path

PLATFORMS = ("x86_64-manylinux_2_28", "aarch64-manylinux_2_28", "aarch64-apple-darwin", "x86_64-pc-windows-msvc")
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
SHOWN = ("torch==", "numba==", "pye57==")


def resolves(platform: str, python: str) -> bool:
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--no-annotate", "--only-binary", ":all:"]
    command += ["--python-platform", platform, "--python-version", python, "pyproject.toml"]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    done = subprocess.run(command, cwd=Path(__file__).parents[1], env=environment, capture_output=True, text=True)
    chosen = " ".join(line for line in done.stdout.splitlines() if line.startswith(SHOWN))
    print(f"{platform}, Python {python}: {done.stderr if done.returncode else chosen}")
    return not done.returncode


if __name__ == "__main__":
    failures = [target for target in product(PLATFORMS, PYTHONS) if not resolves(*target)]
    sys.exit(f"No wheels for {failures}" if failures else 0)
