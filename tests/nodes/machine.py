"""An emulated machine with a kubelet, containerd and kube-proxy, and the link that it hangs on."""

import io
import json
import socket
import tarfile
from collections.abc import Mapping
from pathlib import Path

from harness import ROOT, Process, run

BUILT = ROOT / "build-nodes"
# tests/nodes/guest has these addresses too.
CONTROL_PLANE = "10.77.0.1"
SERVICES = "10.96.0.0/24"
API_SERVICE = "10.96.0.1"


def ip(*commands: str) -> None:
    run(["ip", "-batch", "-"], stdin="\n".join(commands) + "\n")


def make_switch() -> None:
    if len(socket.if_nameindex()) > 1 and json.loads(run(["ip", "-json", "route"]).stdout):
        raise RuntimeError("this needs an empty network namespace: run scripts/test-nodes")
    ip(
        "link set lo up",
        # With no address of its own, a bridge changes its address whenever a link joins it.
        "link add name switch address 52:54:00:00:00:01 up type bridge",
        f"address add {CONTROL_PLANE}/24 dev switch",
    )


class Machine:
    """Its disk is in `folder`, and outlasts a loss of power. `files` are written at each boot."""

    def __init__(self, number: int, folder: Path, files: Mapping[str, str]) -> None:
        self.name = f"n{number}"
        self.address = f"10.77.0.1{number}"
        self._number = number
        self._folder = folder / self.name
        self._qemu: Process | None = None
        self._folder.mkdir()
        pods = f"10.78.{number}.0/24"
        self._write_own_disk({**files, "etc/cni/net.d/pods.conflist": _pod_network(pods)})
        overlay = ["qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", str(BUILT / "disk")]
        run([*overlay, self._folder / "disk"])
        ip(
            f"tuntap add {self.name} mode tap",
            f"link set {self.name} master switch up",
            f"route add {pods} via {self.address}",
        )

    def power_on(self) -> None:
        boot = "console=ttyS0 quiet panic=-1 mitigations=off apparmor=0 init_on_alloc=0"
        options = [
            ("-accel", "tcg"),
            ("-cpu", "qemu64"),
            ("-m", "1024"),
            ("-display", "none"),
            ("-kernel", str(BUILT / "kernel")),
            ("-initrd", str(BUILT / "initrd")),
            ("-append", f"{boot} number={self._number}"),
            ("-serial", "stdio"),
            ("-serial", "unix:shell,server=on,wait=off"),
            ("-drive", "file=disk,if=virtio,cache=unsafe"),
            ("-drive", "file=own.tar,if=virtio,format=raw,readonly=on"),
            ("-netdev", f"tap,id=link,ifname={self.name},script=no,downscript=no"),
            ("-device", f"virtio-net-pci,netdev=link,romfile=,mac=52:54:00:00:01:0{self._number}"),
        ]
        command = ["qemu-system-x86_64", "-nodefaults", "-no-reboot"]
        command += [word for option in options for word in option]
        self._qemu = Process(command, self._folder / "console.log")

    def power_off(self) -> None:
        if self._qemu:
            self._qemu.kill()

    def cut_link(self) -> None:
        ip(f"link set {self.name} down")

    def mend_link(self) -> None:
        ip(f"link set {self.name} up")

    def shell(self, command: str) -> str:
        """Over a serial line, so it works with the link cut."""
        with socket.socket(socket.AF_UNIX) as line:
            line.settimeout(60)
            line.connect(str(self._folder / "shell"))
            # The quotes keep the terminal's echo of this line from looking like the marks.
            line.sendall(f'echo BEG""IN; {command}; echo E""ND\n'.encode())
            said = b""
            while b"END\r\n" not in said.partition(b"BEGIN\r\n")[2]:
                if not (more := line.recv(4096)):
                    raise ConnectionError(f"{self.name} is off")
                said += more
        return said.decode().partition("BEGIN\r\n")[2].rpartition("END\r\n")[0].replace("\r", "")

    def _write_own_disk(self, files: Mapping[str, str]) -> None:
        with tarfile.open(self._folder / "own.tar", "w") as archive:
            for path, text in {**files, "etc/machine-id": f"{self._number:032x}\n"}.items():
                entry = tarfile.TarInfo(path)
                entry.size = len(text.encode())
                archive.addfile(entry, io.BytesIO(text.encode()))


def _pod_network(subnet: str) -> str:
    addresses = {"type": "host-local", "subnet": subnet, "dataDir": "/run/pod-addresses"}
    bridge = {"type": "bridge", "isDefaultGateway": True, "hairpinMode": True, "ipam": addresses}
    return json.dumps({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]})
