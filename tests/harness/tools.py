"""Where the programs under test, and those that test them, are."""

import functools
import os
from pathlib import Path

from harness.process import run

ROOT = Path(__file__).resolve().parents[2]


def kubernetes_version() -> str:
    return os.environ.get("KUBERNETES_VERSION", "1.34")


def reprieve_binary() -> Path:
    return Path(os.environ.get("REPRIEVE", ROOT / "build" / "reprieve")).absolute()


@functools.cache
def _bin_folder(toolset: str) -> Path:
    return Path(run([ROOT / "scripts" / "tools", toolset], timeout=1800).stdout.strip())


def tool(name: str, toolset: str | None = None) -> Path:
    """A program from one of scripts/tools' sets; by default, the Kubernetes under test."""
    return _bin_folder(toolset or f"kubernetes-{kubernetes_version()}") / name


def without_conda(folder: Path) -> dict[str, str]:
    """The environment of a machine that has no conda, and none of the tools that come from it."""
    programs = folder / "bin"
    programs.mkdir()
    for program in Path("/usr/bin").iterdir():
        if program.name not in ("micromamba", "mamba", "conda"):
            (programs / program.name).symlink_to(program)
    return {"PATH": str(programs), "REPRIEVE_TOOLS": str(folder / "tools")}
