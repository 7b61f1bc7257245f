"""Build hooks that give the rlyard-client wheel what lies outside this folder.

An sdist holds their results already: the schemas as a folder, and the metadata in its PKG-INFO.
"""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement


class MainMetadata(MetadataHookInterface):
    """Copies the main project's version, and its range for each dependency that the client has."""

    def update(self, metadata: dict[str, Any]) -> None:
        if _is_sdist(self.root):
            return
        main = tomllib.loads((Path(self.root).parent / "pyproject.toml").read_text())["project"]
        ranges = {Requirement(each).name: each for each in main["dependencies"]}
        metadata["dependencies"] = [ranges[name] for name in self.config["dependencies"]]
        metadata.update({key: main[key] for key in ("classifiers", "requires-python", "version")})


class Schemas(BuildHookInterface):
    """Adds the `rlyard_schemas` package."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not _is_sdist(self.root):
            schemas = Path(self.root).parent / "schemas" / "rlyard_schemas"
            build_data["force_include"][str(schemas)] = schemas.name


def _is_sdist(root: str) -> bool:
    return Path(root, "PKG-INFO").exists()
