"""What the Helm chart renders, and what it refuses."""

from importlib.metadata import version

import pytest

from charts import CHART, container_of, helm, pod_of, pool, render
from rlyard_workers import monitor, recorder, uploader

MEMORY = {"memory": "1Gi"}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"image": {}}, "Set image.repository"),
        ({"storageUrl": ""}, "Set storageUrl"),
        ({"storageUrl": "/data"}, "storageUrl"),
        ({"api": {"replica": 3}}, "'replica' not allowed"),
        ({"pools": {"cpu": {"tag": ["a"]}}}, "'tag' not allowed"),
        ({"pools": {"cpu": {"resources": {"limits": {"gpu": 1}}}}}, "'gpu' not allowed"),
        ({"pools": {"cpu": {"tags": ["it's"]}}}, "/pools/cpu/tags/0"),
        ({"pools": {"Big_One": pool()}}, "Big_One"),
        ({"pools": {"new": {"resources": {"limits": {"cpu": 1}}}}}, "memory"),
        ({"pools": {"new": {"resources": {"limits": MEMORY}}}}, "pools.new.resources.limits.cpu"),
        ({"pools": {"cpu": {"autoscaling": {"maxReplicas": 2}}}}, "needs KEDA"),
        ({"pools": {"cpu": {"secrets": {"LICENSE_KEY": "in the clear"}}}}, "LICENSE_KEY"),
        ({"env": {"RLYARD_DATABASE_URL": "postgresql://in:clear@db/x"}}, "RLYARD_DATABASE_URL"),
        ({"api": {"env": {"RLYARD_OIDC_CLIENT_SECRET": "in the clear"}}}, "CLIENT_SECRET"),
    ],
)
def test_a_mistake_is_refused_by_name(tmp_path, values, named):
    result = helm(tmp_path, "template", CHART, values=values)
    assert (result.returncode, named in result.stderr) == (1, True), result.stderr


def test_a_worker_is_told_of_its_pods_cpus_and_gets_the_image_for_its_hardware(tmp_path):
    pools = {
        "cpu": None,
        "small": pool("500m"),
        "gpu": pool(2.5, gpus=1, slots=5),
        "burst": {"resources": {"requests": {"cpu": "3000m"}, "limits": MEMORY}},
    }
    found = {
        name.removeprefix("rlyard-worker-"): (
            *container_of(each)["args"][1:3],
            container_of(each)["image"].partition(":")[2],
        )
        for (_, name), each in render(tmp_path, {"pools": pools}).items()
        if "worker" in name
    }
    assert found == {
        "small": ("--cpus=1", "--slots=1", f"{version('rlyard')}-cpu"),
        "gpu": ("--cpus=2", "--slots=5", f"{version('rlyard')}-cuda"),
        "burst": ("--cpus=3", "--slots=3", f"{version('rlyard')}-cpu"),
    }


def test_the_grace_period_outlasts_a_worker_that_is_stopping(tmp_path):
    saving = monitor._STOP_GRACE_SECONDS + monitor._CLOSE_SECONDS
    uploading = 3 * uploader._SECONDS_IN_A_HURRY  # The one under way, the best and the newest.
    pod = pod_of(render(tmp_path, {})["Deployment", "rlyard-worker-cpu"])
    longest = saving + uploading + recorder._OUTAGE_SECONDS_IN_A_HURRY
    assert pod["terminationGracePeriodSeconds"] >= longest
