#!/usr/bin/env bash
# Installs rlyard into a new virtual environment as a user would, first from a wheel and then from
# git (so from the last commit), and trains with each from a folder outside the checkout. Then it
# installs rlyard-client alone in the same two ways, and uses a running service with it.
set -euo pipefail
python=$1
max_client_mb=60
checkout=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
service=
trap '[ -z "$service" ] || { kill "$service"; wait "$service"; } || true; rm -rf "$work"' EXIT

fail() {
  echo "$1" >&2
  exit 1
}

"$python" -m build --outdir "$work/dist" "$checkout" >/dev/null
"$python" -m build --outdir "$work/dist" "$checkout/client" >/dev/null
"$python" -m venv "$work/venv"
"$python" -m venv --without-pip "$work/light"
cd "$work"
unset RLYARD_URL NUMBA_CACHE_DIR PYTHONDONTWRITEBYTECODE # Only what is imported gets compiled, and only once.
unset RLYARD_API_KEY PYTHONPATH
export RLYARD_HOME="$work/home"
install=(install --quiet --constraint "$checkout/constraints.txt")

# Neither wheel is on an index, so a package of either name there would be a stranger's.
for wheel in dist/*.whl; do venv/bin/python -m zipfile --extract "$wheel" unpacked; done
if grep -i "^Requires-Dist: rlyard" unpacked/*.dist-info/METADATA; then
  fail "A wheel would ask an index for rlyard."
fi

for source in dist/rlyard-*.whl "git+file://$checkout"; do
  echo "Installing from $source"
  [ ! -e venv/bin/rlyard ] || venv/bin/pip uninstall --quiet --yes rlyard
  venv/bin/pip "${install[@]}" --no-compile "$source"
  venv/bin/rlyard run --algorithm a2c --env CartPole-v1 --output policy.safetensors 2>&1 | tee -a said
  venv/bin/python -c 'import rlyard; rlyard.load_policy("policy.safetensors").predict([0, 0, 0, 0])'
  venv/bin/rlyard proto | grep -c "^service Training" >/dev/null
  venv/bin/python -c 'import rlyard_api.rpc.server'
  rm policy.safetensors
done
test "$(grep -c "^Compiling the kernels" said)" = 1 # The second install finds the first one's.

venv/bin/rlyard serve --port 0 --no-grpc >service.log 2>&1 &
service=$!

for source in dist/rlyard_client-*.whl "git+file://$checkout#subdirectory=client"; do
  echo "Installing the client from $source"
  [ ! -e light/bin/rlyard ] || venv/bin/pip --python light uninstall --quiet --yes rlyard-client
  venv/bin/pip --python light "${install[@]}" "$source"
  mb=$(($(du -sk light | cut -f 1) * 1024 / 1000000))
  echo "With its dependencies, it takes $mb MB."
  ((mb < max_client_mb)) || fail "That is not under $max_client_mb MB."
  test "$(light/bin/rlyard --version)" = "$(venv/bin/rlyard --version)"
done

until grep -q Serving service.log; do
  kill -0 "$service" || fail "$(cat service.log)"
  sleep 0.2
done
light/bin/python "$checkout/scripts/check_client.py"
venv/bin/python -c 'import rlyard; rlyard.load_policy("policy.safetensors").predict([0, 0, 0, 0])'
