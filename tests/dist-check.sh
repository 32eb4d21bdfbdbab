#!/usr/bin/env bash
# Installs the last commit as a wheel and from its git URL, each into a new environment outside the
# checkout, and runs the demo from an empty folder with an empty feature cache.
set -euo pipefail
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

git clone --quiet . "$scratch/source"
"$PYTHON" -m build --outdir "$scratch/dist" "$scratch/source" >/dev/null
for source in "$scratch"/dist/*.whl "git+file://$checkout"; do
  echo "== $source"
  cd "$scratch"
  rm -rf "$scratch/env" "$scratch/empty" "$scratch/cache"
  "$PYTHON" -m venv "$scratch/env"
  "$scratch/env/bin/pip" install --quiet "$source"
  mkdir "$scratch/empty"
  cd "$scratch/empty"
  "$scratch/env/bin/omg" run experiment=demo cache_dir="$scratch/cache"
  "$scratch/env/bin/omg" report
done
