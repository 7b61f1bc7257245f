"""The chart's whole life at a real Kubernetes API server, with these tests as its kubelet."""

import re
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from uuid import uuid4

import httpx
import psycopg
import pytest

import rlyard
from charts import CHART, container_of, helm, pod_of, pool
from control_plane import Etcd, KubeApiServer
from processes import Command, run_cli, toy_job, wait_for
from servers import free_ports

KEY = "bootstrap-0123456789"
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
GROUPS = {
    "deployments": "apis/apps/v1",
    "jobs": "apis/batch/v1",
    "ingresses": "apis/networking.k8s.io/v1",
    "poddisruptionbudgets": "apis/policy/v1",
    "scaledobjects": "apis/keda.sh/v1alpha1",
    "triggerauthentications": "apis/keda.sh/v1alpha1",
}
EVERYTHING = {
    "ingress": {"host": "rlyard.example.com", "className": "nginx", "tlsSecret": "certificate"},
    "grpcIngress": {"host": "grpc.example.com"},
    "pools": {
        "gpu": pool(
            gpus=1,
            nodeSelector={"accelerator": "a100"},
            tolerations=[{"key": "nvidia.com/gpu", "operator": "Exists"}],
            volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
            volumeMounts=[{"name": "data", "mountPath": "/data"}],
            autoscaling={"maxReplicas": 4},
        )
    },
}


@pytest.fixture(scope="module")
def kubernetes():
    with Etcd() as etcd, KubeApiServer(etcd) as server, closing(server.http):
        for kind in ("ScaledObject", "TriggerAuthentication"):
            server.define("keda.sh", "v1alpha1", kind)
        yield server


class Namespace:
    """One that enforces the restricted Pod Security level."""

    def __init__(self, kubernetes, home):
        self._kubernetes, self._home, self._name = kubernetes, home, uuid4().hex
        metadata = {"name": self._name, "labels": RESTRICTED}
        kubernetes.create("/api/v1/namespaces", {"metadata": metadata})
        kubernetes.create(self._path("serviceaccounts"), {"metadata": {"name": "default"}})

    def _path(self, plural):
        return f"/{GROUPS.get(plural, 'api/v1')}/namespaces/{self._name}/{plural}"

    def add_secret(self, name, values):
        secret = {"metadata": {"name": name}, "stringData": values}
        self._kubernetes.create(self._path("secrets"), secret)

    def all(self, plural):
        items = self._kubernetes.get(self._path(plural))["items"]
        return {each["metadata"]["name"]: each for each in items}

    def admit(self, template):
        """The pod that a controller would make of this template."""
        pod = template | {"metadata": template["metadata"] | {"name": "pod"}}
        return self._kubernetes.create(self._path("pods"), pod, dryRun="All")

    def variables(self, workload):
        secrets, found = self.all("secrets"), {}
        for entry in container_of(workload)["env"]:
            if "value" in entry:
                found[entry["name"]] = entry["value"]
                continue
            reference = entry["valueFrom"]["secretKeyRef"]
            data = secrets[reference["name"]]["data"]
            if reference["key"] in data or not reference.get("optional"):
                found[entry["name"]] = b64decode(data[reference["key"]]).decode()
        return found

    def helm(self, *arguments, values=None):
        options = {"values": values, "kubeconfig": self._kubernetes.kubeconfig}
        return helm(self._home.parent, *arguments, f"--namespace={self._name}", **options)

    def install(self, values, migrate):
        """`migrate` takes the hook's Job, and says whether it succeeded."""
        return self._release(("install", "rlyard", CHART), values, migrate)

    def follow(self, notes, migrate):
        """Runs the upgrade that the chart's notes give."""
        command = re.search(r"helm (upgrade .*)", notes)[1].split()
        command[command.index("docker/chart")] = CHART
        return self._release(command, None, migrate)

    def _release(self, command, values, migrate):
        with ThreadPoolExecutor() as threads:
            before = self._generations()
            running = threads.submit(self.helm, *command, "--timeout=90s", values=values)
            job = wait_for(lambda: running.done() or self._waiting_job())
            assert not running.done(), running.result().stderr
            self.admit(job["spec"]["template"])
            has_succeeded = migrate(job)
            assert self._generations() == before, "a Deployment changed before the migration ended"
            self._finish(job, has_succeeded)
            return running.result()

    def _generations(self):
        return [each["metadata"]["generation"] for each in self.all("deployments").values()]

    def _waiting_job(self):
        return next((job for job in self.all("jobs").values() if not job["status"]), None)

    def _finish(self, job, has_succeeded):
        now = f"{datetime.now(UTC):%FT%TZ}"
        status, conditions = (
            ({"succeeded": 1, "completionTime": now}, ["SuccessCriteriaMet", "Complete"])
            if has_succeeded
            else ({"failed": 1}, ["FailureTarget", "Failed"])
        )
        status["conditions"] = [{"type": each, "status": "True"} for each in conditions]
        path = f"{self._path('jobs')}/{job['metadata']['name']}/status"
        answer = self._kubernetes.http.put(path, json=job | {"status": status | {"startTime": now}})
        assert answer.is_success, answer.text


@pytest.fixture
def namespace(kubernetes, home):
    return Namespace(kubernetes, home)


def test_it_installs_upgrades_and_uninstalls(namespace):
    def replicas():
        return {n: each["spec"]["replicas"] for n, each in namespace.all("deployments").items()}

    def images():
        return [container_of(each)["image"] for each in namespace.all("deployments").values()]

    installed = namespace.install(EVERYTHING, lambda job: True)
    assert (installed.returncode, installed.stderr) == (0, "")
    assert "rlyard is at https://rlyard.example.com" in installed.stdout
    assert replicas() == {"rlyard-api": 2, "rlyard-worker-cpu": 1, "rlyard-worker-gpu": 1}
    selector = namespace.all("services")["rlyard"]["spec"]["selector"]
    for name, deployment in namespace.all("deployments").items():
        pod = namespace.admit(template := deployment["spec"]["template"])
        assert (selector.items() <= pod["metadata"]["labels"].items()) == (name == "rlyard-api")
        assert not any("projected" in volume for volume in pod["spec"]["volumes"])  # No token.
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        namespace.admit(template | {"spec": pod_of(deployment) | {"securityContext": {}}})

    old = images()
    assert namespace.follow(installed.stdout, lambda job: False).returncode == 1
    assert replicas()["rlyard-worker-cpu"] == 1
    stopped = namespace.follow(installed.stdout, lambda job: True)
    assert (stopped.returncode, replicas()["rlyard-worker-cpu"], images()) == (0, 0, old)
    notes = namespace.all("scaledobjects")["rlyard-worker-gpu"]["metadata"]["annotations"]
    assert notes["autoscaling.keda.sh/paused-replicas"] == "0"

    moved = namespace.follow(stopped.stdout, lambda job: ":NEW-" in container_of(job)["image"])
    assert (moved.returncode, replicas()["rlyard-worker-cpu"]) == (0, 1)
    assert images() == [f"registry.example.com/rlyard:NEW-{end}" for end in ("api", "cpu", "cuda")]

    assert namespace.helm("uninstall", "rlyard").returncode == 0
    assert not any(map(namespace.all, [*GROUPS, "services", "secrets"]))


def test_its_commands_and_variables_train_a_job(namespace, deployed, postgres, home):
    """Only the API's address is changed, to loopback, and the home folder, to a temporary one."""
    port = free_ports(2)
    moves = {"0.0.0.0": "127.0.0.1", "8000": port, "50051": port + 1}

    def launch(start, workload):
        arguments = [moves.get(each, each) for each in container_of(workload)["args"]]
        return start(home, *arguments, **namespace.variables(workload))

    def probe(name):
        container = container_of(deployments["rlyard-api"])
        asked = container[f"{name}Probe"]["httpGet"]
        ports = {each["name"]: moves[str(each["containerPort"])] for each in container["ports"]}
        own = {each["name"]: each["value"] for each in asked.get("httpHeaders", [])}
        url = f"{asked['scheme']}://127.0.0.1:{ports[asked['port']]}{asked['path']}"
        headers = {"Host": "pod.example.com:8000"} | own
        return httpx.get(url, headers=headers, trust_env=False, timeout=60).status_code

    plain = {name: value for name, value in deployed.items() if re.search("REGION|END|EC2", name)}
    namespace.add_secret("rlyard", deployed | {"RLYARD_BOOTSTRAP_KEY": KEY})
    namespace.add_secret("simulator", {"license": "license-0123456789"})
    licensed = {"LICENSE_KEY": {"name": "simulator", "key": "license"}}
    values = {
        "env": plain | {"RLYARD_MAX_POLICY_BYTES": 200_000_000},
        "pools": {"cpu": None, "sim": pool(3, slots=2, tags=["matlab"], secrets=licensed)},
    }
    installed = namespace.install(values, lambda job: launch(run_cli, job).returncode == 0)
    assert installed.returncode == 0, installed.stderr
    deployments = namespace.all("deployments")
    assert KEY not in namespace.variables(deployments["rlyard-worker-sim"]).values()

    with ExitStack() as stack:
        api, worker = (stack.enter_context(launch(Command, each)) for each in deployments.values())
        api.wait_for_output(f"gRPC is at 127.0.0.1:{port + 1}")
        assert list(map(probe, ["startup", "liveness", "readiness"])) == [200, 200, 200]
        client = stack.enter_context(rlyard.Client(f"http://127.0.0.1:{port}", api_key=KEY))
        spec = toy_job(resources={"tags": ["matlab", "pool=sim"], "backend": "eager"})
        spec["env"]["secrets"] = ["LICENSE_KEY"]
        job = client.submit(spec).wait()
        assert rlyard.load_policy(job.download_policy(home.parent)).action_space.n == 2
        assert [(each.cpus, each.slots) for each in client.workers()] == [(3, 2)]

        shut_out(postgres, deployed["RLYARD_DATABASE_URL"].rpartition("/")[2])
        worker.wait_for_output("Could not renew leases")
        assert list(map(probe, ["liveness", "readiness"])) == [200, 503]
        assert worker.process.poll() is None


def shut_out(postgres, database):
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS false")
        sessions = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
        connection.execute(sessions, [database])
