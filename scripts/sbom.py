"""Prints a CycloneDX bill of materials of the image, which has the same files as the tarball.

usage: sbom.py VERSION ROOTFS HTTPLIB_PREFIX
"""

import email
import json
import sys
from pathlib import Path
from urllib.parse import quote, urlencode

Component = dict[str, str]


def debian_package(record: Path) -> Component:
    fields = email.message_from_string(record.read_text())
    name, version = fields["Package"], fields["Version"]
    # Debian's security advisories go by the source package.
    source = fields.get("Source", name).split()[0]
    details = urlencode({"arch": fields["Architecture"], "distro": "debian-12", "upstream": source})
    purl = f"pkg:deb/debian/{name}@{quote(version)}?{details}"
    return {"type": "library", "name": name, "version": version, "purl": purl}


def conda_package(record: Path) -> Component:
    fields = json.loads(record.read_text())
    name, version = fields["name"], fields["version"]
    purl = f"pkg:conda/{name}@{version}?channel=conda-forge"
    return {"type": "library", "name": name, "version": version, "purl": purl}


def main(version: str, rootfs: str, httplib: str) -> None:
    components = [
        *map(debian_package, sorted(Path(rootfs, "var/lib/dpkg/status.d").iterdir())),
        *map(conda_package, Path(httplib, "conda-meta").glob("cpp-httplib-*.json")),
    ]
    bill = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"component": {"type": "application", "name": "reprieve", "version": version}},
        "components": components,
    }
    print(json.dumps(bill, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
