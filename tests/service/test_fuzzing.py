import json
import subprocess
import sys
from pathlib import Path

import pytest

from rlyard_schemas.records.keys import KeyRequest
from rlyard_store import keys
from rows import submit, transact


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_schemathesis_finds_no_server_error(api, store, tmp_path):
    key = transact(store, keys.create, KeyRequest(name="fuzzer", scopes=["admin"])).key
    # Left to itself, the fuzzer finds its own key in the list and revokes it.
    spare, job = transact(store, keys.create, KeyRequest(name="spare")), submit(store)
    pinned = f'[parameters]\n"path.job_id" = "{job.id}"\n"path.key_id" = "{spare.id}"\n'
    Path("schemathesis.toml").write_text(pinned)
    report = tmp_path / "exchanges.har"
    options = {
        "--header": f"Authorization: Bearer {key}",
        "--checks": "not_a_server_error,content_type_conformance,response_schema_conformance",
        "--exclude-operation-id": "watch_job",  # The stream of a queued job never ends.
        "--phases": "examples,fuzzing",
        "--max-examples": "25",
        "--request-timeout": "120",  # A first call may import SciPy, slowly on a busy machine.
        "--seed": int(store.database.is_sqlite),
        "--report-har-path": report,
    }
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json"]
    arguments = [f"{name}={value}" for name, value in options.items()]
    result = subprocess.run([*command, *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    exchanges = json.loads(report.read_text())["log"]["entries"]
    statuses = {each["response"]["status"] for each in exchanges}
    assert statuses >= {200, 201, 422}
    assert not statuses & {401, 403}, "The fuzzer was locked out, and so tested little."
