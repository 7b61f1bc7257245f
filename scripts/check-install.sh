#!/usr/bin/env bash
# Installs rlyard into a new virtual environment as a user would, first from a wheel and then from
# git (so from the last commit), and trains with each from a folder outside the checkout.
set -euo pipefail
python=$1
checkout=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$python" -m build --outdir "$work/dist" "$checkout" >/dev/null
"$python" -m venv "$work/venv"
cd "$work"
unset RLYARD_URL NUMBA_CACHE_DIR PYTHONDONTWRITEBYTECODE # Only what is imported gets compiled, and only once.
export RLYARD_HOME="$work/home"

for source in dist/*.whl "git+file://$checkout"; do
  echo "Installing from $source"
  venv/bin/pip install --quiet --no-compile --constraint "$checkout/constraints.txt" "$source"
  venv/bin/rlyard run --algorithm a2c --env CartPole-v1 --output policy.safetensors 2>&1 | tee -a said
  venv/bin/python -c 'import rlyard; rlyard.load_policy("policy.safetensors").predict([0, 0, 0, 0])'
  venv/bin/rlyard proto | grep -c "^service Training" >/dev/null
  venv/bin/python -c 'import rlyard_api.rpc.server'
  rm policy.safetensors
  venv/bin/pip uninstall --quiet --yes rlyard
done
test "$(grep -c "^Compiling the kernels" said)" = 1 # The second install finds the first one's.
