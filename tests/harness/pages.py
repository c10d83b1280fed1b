"""The policies that the manual gives, so that what is tested is what people copy."""

import re

import yaml

from harness.api import Json
from harness.tools import ROOT


def _policy_on(page: str, first_line: str) -> Json:
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    [block] = [each for each in blocks if each.startswith(first_line)]
    document: Json = yaml.safe_load(block)
    return {key: value for key, value in document.items() if key not in ("apiVersion", "kind")}


def readme_policy() -> Json:
    """As the chart's value `policy`."""
    return _policy_on("README.md", "# policy.yaml")


def small_cluster_policy() -> Json:
    return _policy_on("docs/recipes.md", "# For about five nodes")
