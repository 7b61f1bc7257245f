"""Building the Dockerfile's images with buildah, and running their commands with no engine."""

import json
import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from processes import wait_for

ROOT = Path(__file__).parents[2]
WRITABLE = ("/tmp", "/home/rlyard")  # All that the Helm chart lets a container write to.

_PIP_SETTINGS = ("index-url", "extra-index-url", "find-links", "cert", "trusted-host")
_LIKE_PYTHONS_IMAGE = (
    'chroot "$1" python3 -m venv /usr/local',
    'rm "$1/etc/resolv.conf" "$1/etc/hostname"',  # Copies of this machine's.
)


class Buildah:
    """buildah with its images in `folder`, apart from the user's others."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        places = ["--root", folder / "storage", "--runroot", folder / "state"]
        self.command = ["buildah", "--log-level=error", *places]
        self.variables = {"BUILDAH_ISOLATION": "chroot", **os.environ}

    def output(self, *arguments):
        command = [*self.command, *arguments]
        return subprocess.check_output(command, env=self.variables, text=True).strip()

    def succeeds(self, *arguments):
        command = [*self.command, *arguments]
        return subprocess.run(command, env=self.variables, capture_output=True).returncode == 0

    def make_base(self, name, release):
        """A stand-in for Python's own image, from Debian's packages."""
        hooks = [f"--customize-hook={each}" for each in _LIKE_PYTHONS_IMAGE]
        packages = "--include=ca-certificates,netbase,python3-venv,tzdata"
        archive = self.folder / "base.tar"
        subprocess.run(
            ["mmdebstrap", "--variant=minbase", packages, *hooks, release, archive], check=True
        )
        container = self.output("from", "scratch")
        self.output("add", container, archive, "/")
        self.output("config", "--env", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", container)
        self.output("commit", "--quiet", "--rm", container, name)
        archive.unlink()

    def build(self, target, arguments):
        dockerfile, name = ROOT / "docker" / "Dockerfile", f"localhost/rlyard:{target}"
        options = ["--layers", "--pull-never", "--network=host", *self._pip_mounts()]
        options += ["--file", dockerfile, "--ignorefile", f"{dockerfile}.dockerignore"]
        options += [f"--build-arg={key}={value}" for key, value in arguments.items()]
        command = [*self.command, "build", *options, "--target", target, "--tag", name, ROOT]
        subprocess.run(command, env=self.variables, check=True)
        return Image(self, name)

    def _pip_mounts(self):
        """Lends a build this process's `PIP_*` settings, and the files that they name."""
        lines, mounts = ["[global]"], {}
        for setting in _PIP_SETTINGS:
            values = os.environ.get(f"PIP_{setting.upper().replace('-', '_')}", "").split()
            for place, value in enumerate(values):
                if value.startswith("/"):
                    mounts[value] = values[place] = f"/run/pip/{setting}-{place}"
            if values:
                lines.append(f"{setting} = {' '.join(values)}")
        (settings := self.folder / "pip.conf").touch(0o600)  # An index's URL may hold a password.
        settings.write_text("\n".join(lines))
        mounts[settings] = "/etc/pip.conf"
        return [f"--volume={outside}:{inside}:ro" for outside, inside in mounts.items()]

    def remove(self, folder):
        """Containers' users own some of its files, so a plain user needs buildah's namespace."""
        self.output("rm", "--all")
        as_root = ["buildah", "unshare"] if os.geteuid() else []
        subprocess.run([*as_root, "rm", "-rf", folder], check=True)


class Image:
    def __init__(self, buildah, name):
        self.buildah, self.name = buildah, name
        described = json.loads(buildah.output("inspect", "--type=image", name))
        self.entrypoint = described["OCIv1"]["config"]["Entrypoint"]
        self.size = json.loads(buildah.output("images", "--json", name))[0]["size"]


class Container:
    """One of an image, on this machine's network, with an empty volume at each of `WRITABLE`."""

    def __init__(self, image, folder, variables):
        self.image, self._buildah = image, image.buildah
        self._folder = Path(tempfile.mkdtemp(dir=folder))
        self._name = self._buildah.output("from", "--pull-never", image.name)
        self._options = ["--network=host", *_as_options(variables)]
        for path in WRITABLE:
            (volume := self._folder / Path(path).name).mkdir()
            volume.chmod(0o777)
            self._options.append(f"--volume={volume}:{path}")
        self._process = None

    def __enter__(self):
        return self

    def __exit__(self, error_type, *_):
        if self._process and self._process.poll() is None:
            members = self._process.children(recursive=True)
            for member in reversed(members):
                with suppress(psutil.Error):
                    member.kill()
            self._process.wait()
        if self._process and error_type:
            print(self.log)

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def run(self, *command, **variables):
        """Returns what it printed."""
        options = [*self._options, *_as_options(variables)]
        return self._buildah.output("run", *options, self._name, "--", *command)

    def rlyard(self, *arguments, **variables):
        return self.run(*self.image.entrypoint, *arguments, **variables)

    def start(self, *arguments, ready):
        """Run the entry point in the background, and wait until it prints `ready`."""
        command = [*self._buildah.command, "run", *self._options, self._name, "--"]
        with (self._folder / "log").open("w") as log:
            self._process = psutil.Popen(
                [*command, *self.image.entrypoint, *arguments],
                env=self._buildah.variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

        def is_ready():
            assert self._process.poll() is None, f"rlyard {arguments[0]} has ended"
            return ready in self.log

        wait_for(is_ready, seconds=180)


def _as_options(variables):
    return [f"--env={name}={value}" for name, value in variables.items()]
