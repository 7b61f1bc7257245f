import re
import subprocess
import sys
from pathlib import Path

import pytest

from rlyard_schemas.errors import FaultCode, RefusalCode
from rlyard_schemas.limits import DEFAULT_LIMITS
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.validation import read_spec

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def examples(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def anchors_in(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_settings_page_is_current():
    script = [sys.executable, ROOT / "scripts" / "settings_page.py"]
    assert subprocess.check_output(script, text=True) == page("settings.md"), "run `make reference`"


@pytest.mark.parametrize(
    ("names", "where"), [(Metric, "algorithms.md"), (FaultCode, "jobs.md"), (RefusalCode, "api.md")]
)
def test_every_public_name_is_explained(names, where):
    assert [name for name in names if f"`{name}`" not in page(where)] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", path.read_text()):
        target = path.parent / name if name else path
        assert target.exists(), name
        assert not anchor or anchor in anchors_in(target), f"{name}#{anchor}"


def test_the_example_jobs_are_valid():
    assert [read_spec(each).env.name for each in examples("environments.md", "yaml")] == [
        "MountainCar-v0",
        "shop:Shop",
    ]
    assert read_spec(examples("jobs.md", "yaml")[0]).total_steps == 20_000


@pytest.mark.slow
def test_the_library_example_trains_a_policy_that_the_other_example_loads(tmp_path):
    using, training = examples("policies.md", "python")
    script = training + using.replace("pendulum", "cartpole") + "print('action', action)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.splitlines()[-1] in ("action 0", "action 1")


def test_every_limit_is_stated_with_its_default():
    for name, value in DEFAULT_LIMITS:
        assert f"| `RLYARD_{name.upper()}` | {value:,.0f} |" in page("access.md")
