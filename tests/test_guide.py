import re
import shutil
import subprocess
import sys
from pathlib import Path

from processes import environment

ROOT = Path(__file__).parents[1]


def test_the_guide_leads_from_a_folder_to_an_onnx_policy_that_beats_the_rule(tmp_path, home):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    guide = (ROOT / "docs" / "guide.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL))
    variables = environment(home)
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=tmp_path,
        env=variables,
        capture_output=True,
        text=True,
        check=False,
    )

    assert done.returncode == 0, done.stderr
    assert re.search(r"Exact resume +yes.*Nothing is wrong", done.stdout, re.DOTALL)
    rule, policy = done.stdout.splitlines()[-2:]
    assert rule in guide
    assert float(policy.split()[-1]) > 1.1 * float(rule.split()[-1])
