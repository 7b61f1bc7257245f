#!/usr/bin/env bash
# Installs the servers that the tests start, if they are missing, from conda-forge.
set -euo pipefail
# As root, PostgreSQL is run as another user, who may not be able to enter the checkout.
folder=$([ "$(id -u)" = 0 ] && echo /opt/rlyard-test-servers || echo "$PWD/.servers")
umask 022
PATH="$folder/bin:$PATH"

missing=()
for pair in postgres=postgresql redis-server=redis-server weed=seaweedfs docker-compose=docker-compose; do
  command -v "${pair%=*}" >/dev/null || missing+=("${pair#*=}")
done
[ ${#missing[@]} -gt 0 ] || exit 0

action=$([ -d "$folder/conda-meta" ] && echo install || echo create)
for installer in micromamba mamba conda; do
  if command -v $installer >/dev/null; then
    echo "Installing ${missing[*]} into $folder."
    $installer "$action" --quiet --yes --prefix "$folder" --override-channels -c conda-forge "${missing[@]}" && exit 0
  fi
done
echo "Could not install ${missing[*]}: that takes micromamba, mamba or conda." >&2
[ -z "${CI:-}" ] || exit 1
echo "The tests that need them will be skipped, and listed at the end." >&2
