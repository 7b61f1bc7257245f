"""Folders of code as users keep them, and the zips and wheels that they make of them."""

import io
import zipfile

ENV = """
from pathlib import Path

from toy_envs import Constant


class Paying(Constant):
    def __init__(self):
        super().__init__(terminate_at=1, reward=self.pay())

    def pay(self):
        return {pay}
"""


def make_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def zip_of(files, **options):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", **options) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def wheel_of(name, version, source):
    """The file's name and content, of a package with one module."""
    about = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": source,
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{about}/RECORD": "",
    }
    return {f"wheels/{name}-{version}-py3-none-any.whl": zip_of(files)}


def paying_env(pay):
    """`own:Paying`, whose one-step episodes return the value of this expression."""
    return {"own.py": ENV.format(pay=pay)}
