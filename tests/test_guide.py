import re
import shutil
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest

from processes import environment, serve

ROOT = Path(__file__).parents[1]
YEARS = ("2025", "2026")


@pytest.mark.timeout(400)
def test_the_guide_leads_from_a_policy_that_loses_to_one_in_production_and_back(tmp_path, home):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    guide = (ROOT / "docs" / "guide.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL))
    variables = environment(home)
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    with serve(home) as service, service.client() as client:
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=tmp_path,
            env=variables,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        second, first = (client.evaluation(each.id) for each in client.evaluations())
        rollback, promotion, _ = client.policies.history("shop")

    assert re.search(r"Exact resume +yes.*Nothing is wrong", done.stdout, re.DOTALL)
    assert [first.difference("new", year).verdict for year in YEARS] == ["higher", "lower"]
    assert [second.difference("new", year).verdict for year in YEARS] == ["higher", "higher"]
    assert second.result("new", "2025").mean < second.result("live", "2025").mean
    assert all(f"rule    {first.result('rule', year).mean:.4g} (" in guide for year in YEARS)
    assert (promotion.evaluation_id, rollback.to_version) == (second.id, 1)
    assert re.findall(r'"version": (\d)', done.stdout) == ["2", "1"]
    session = onnxruntime.InferenceSession(tmp_path / "examples" / "inventory" / "shop.onnx")
    assert [each.name for each in session.get_outputs()] == ["action"]
