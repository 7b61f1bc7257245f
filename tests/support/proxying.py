"""nginx on loopback, serving rlyard under a path as the manual sets it up."""

import re
from pathlib import Path

import httpx

from processes import need_program
from servers import Server, free_ports

MANUAL = Path(__file__).parents[2] / "docs" / "access.md"
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


class Nginx(Server):
    def __init__(self, target):
        self._program = need_program("nginx")
        super().__init__()
        address = f"127.0.0.1:{free_ports(1)}"
        self.url = f"http://{address}/rlyard"
        [location] = re.findall(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)
        site = f"listen {address}; {location.replace('http://127.0.0.1:8000', target)}"
        folders = "".join(f"{kind}_temp_path {kind};" for kind in TEMPORARY)
        (self.folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid pid; events {}"
            f"http {{ access_log off; {folders} server {{ {site} }} }}"
        )

    def command(self):
        return [self._program, "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]

    def probe(self):
        httpx.get(f"{self.url}/healthz", trust_env=False).raise_for_status()
