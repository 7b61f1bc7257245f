"""Print a constraints file for the packages that are installed."""

import re
from importlib.metadata import distributions

# These differ with the platform and with torch's build, which picks them itself.
UNPINNED = re.compile(r"rlyard|nvidia-.*|cuda-.*|triton")

print("# What the make targets install. `make constraints` rewrites this file.")
versions = {re.sub(r"[-_.]+", "-", each.name).lower(): each.version for each in distributions()}
for name, version in sorted(versions.items()):
    if not UNPINNED.fullmatch(name):
        print(f"{name}=={version.partition('+')[0]}")
