#!/usr/bin/env bash
# Installs the servers and tools that the tests run, if they are missing, from conda-forge and PyPI.
set -euo pipefail
# As root, PostgreSQL is run as another user, who may not be able to enter the checkout.
folder=$([ "$(id -u)" = 0 ] && echo /opt/rlyard-test-servers || echo "$PWD/.servers")
umask 022

install_programs() {
  local missing=() pair installer action
  for pair in postgres=postgresql redis-server weed=seaweedfs docker-compose grpcurl buf jq curl openssl socat \
    helm=kubernetes-helm kube-apiserver=kubernetes-server etcd; do
    PATH="$folder/bin:$PATH" command -v "${pair%=*}" >/dev/null || missing+=("${pair#*=}")
  done
  [ ${#missing[@]} -gt 0 ] || return 0

  action=$([ -d "$folder/conda-meta" ] && echo install || echo create)
  for installer in micromamba mamba conda; do
    if command -v $installer >/dev/null; then
      echo "Installing ${missing[*]} into $folder."
      $installer "$action" --quiet --yes --prefix "$folder" --override-channels -c conda-forge "${missing[@]}" && return 0
    fi
  done
  echo "Could not install ${missing[*]}: that takes micromamba, mamba or conda." >&2
  return 1
}

# Beside the folder and not in it, since conda creates nothing in a folder that holds other files.
install_python_tools() {
  local tools=$folder-python pins
  pins=$(dirname "$0")/tools.txt
  cmp -s "$pins" "$tools/tools.txt" && return 0
  echo "Installing MLflow and an OpenAPI client generator into $tools."
  # The import compiles only what the server loads, and now, so that no test has to wait for it.
  "${PYTHON:-python3}" -m venv --clear "$tools" &&
    "$tools/bin/pip" install --quiet --no-deps --no-compile --requirement "$pins" &&
    MLFLOW_DISABLE_TELEMETRY=true "$tools/bin/python" -E -W ignore -c "import mlflow.server.fastapi_app" &&
    cp "$pins" "$tools/tools.txt"
}

status=0
install_programs || status=1
install_python_tools || status=1
[ $status = 0 ] || [ -n "${CI:-}" ] || {
  echo "The tests that need what is missing will be skipped, and listed at the end." >&2
  status=0
}
exit $status
