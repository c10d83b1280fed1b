"""What each package must say of the libraries that are compiled into the program."""

import re
from pathlib import Path

from harness.tools import ROOT


def assert_credits_all(prefix: Path) -> None:
    files = {each.stem: each.read_text() for each in prefix.glob("share/doc/reprieve/credits/*")}
    assert {name.rpartition("-")[0] for name in files} == {"CLI11", "nlohmann_json", "cpp-httplib"}
    assert all("Copyright" in text for text in files.values())
    [tested] = re.findall(r"cpp-httplib=([\d.]+)", (ROOT / "scripts/tools").read_text())
    assert f"cpp-httplib-{tested}" in files
