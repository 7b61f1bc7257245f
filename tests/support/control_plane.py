"""A real Kubernetes API server and etcd on loopback. With no controller or node, no pod runs."""

import json
import secrets
import ssl
import subprocess
from functools import cached_property

import httpx

from processes import need_program, wait_for
from servers import Server, free_ports


class Etcd(Server):
    def __init__(self):
        self._program = need_program("etcd")
        super().__init__()
        port = free_ports(2)
        self.url, self._peer = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{port + 1}"

    def command(self):
        return [
            self._program,
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={self._peer}",
            f"--initial-advertise-peer-urls={self._peer}",
            f"--initial-cluster=default={self._peer}",
        ]

    def probe(self):
        httpx.get(f"{self.url}/health", trust_env=False).raise_for_status()


class KubeApiServer(Server):
    def __init__(self, etcd):
        self._program, openssl = need_program("kube-apiserver"), need_program("openssl")
        super().__init__()
        self._etcd, self._port, self._token = etcd, free_ports(1), secrets.token_hex()
        self._url = f"https://127.0.0.1:{self._port}"
        self._certificate = self.folder / "apiserver.crt"  # It makes this itself.
        (self.folder / "tokens").write_text(f"{self._token},tester,1,system:masters")
        key = [openssl, "genrsa", "-out", self.folder / "accounts.key", "2048"]
        subprocess.run(key, check=True, capture_output=True)
        self.kubeconfig = self.folder / "kubeconfig"
        self.kubeconfig.write_text(json.dumps(self._config()))

    def _config(self):
        cluster = {"server": self._url, "certificate-authority": str(self._certificate)}
        return {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }

    def command(self):
        return [
            self._program,
            f"--etcd-servers={self._etcd.url}",
            f"--secure-port={self._port}",
            f"--cert-dir={self.folder}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # It would refuse a loopback address.
            "--service-cluster-ip-range=10.96.0.0/24",
            "--token-auth-file=tokens",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self._url}",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
        ]

    @cached_property
    def http(self):
        return httpx.Client(
            base_url=self._url,
            headers={"Authorization": f"Bearer {self._token}"},
            verify=ssl.create_default_context(cafile=self._certificate),
            trust_env=False,
            timeout=60,
        )

    def probe(self):
        self.http.get("/readyz").raise_for_status()

    def get(self, path):
        """None if there is no such object."""
        answer = self.http.get(path)
        return None if answer.status_code == 404 else answer.raise_for_status().json()

    def create(self, path, body, **options):
        answer = self.http.post(path, json=body, params={"fieldValidation": "Strict", **options})
        assert answer.is_success, answer.text
        return answer.json()

    def define(self, group, version, kind):
        """Add a kind of custom resource, which may hold anything."""
        plural = f"{kind.lower()}s"
        anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        served = {"name": version, "served": True, "storage": True}
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [served | {"schema": {"openAPIV3Schema": anything}}],
        }
        definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
        self.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
        wait_for(lambda: self.get(f"/apis/{group}/{version}/{plural}"))
