"""Print the requirements in ./pyproject.toml, so that images can install them before the source."""

import argparse
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path


def expanded(requirements: list[str], extras: dict[str, list[str]]) -> Iterator[str]:
    """The requirements, with each `rlyard[...]` replaced by what those extras hold."""
    for requirement in requirements:
        if own := re.fullmatch(r"rlyard\[(.*)\]", requirement):
            for extra in own[1].split(","):
                yield from expanded(extras[extra], extras)
        else:
            yield requirement


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--extras", nargs="+", default=[])
    parser.add_argument("--without", nargs="+", default=[], help="packages to leave out")
    options = parser.parse_args()
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *(f"rlyard[{extra}]" for extra in options.extras)]
    for requirement in expanded(wanted, project["optional-dependencies"]):
        if re.split(r"[^\w.-]", requirement)[0] not in options.without:
            print(requirement)


if __name__ == "__main__":
    main()
