#!/usr/bin/env bash
# Has a command load a binary module in every way, and compares what it prints with load.expected.
set -euo pipefail

if [[ $# -lt 1 || ! -x $1 ]]; then
  echo "usage: run.sh COMMAND [OPTION...]" >&2
  exit 2
fi
command=$(realpath -s -- "$1")
shift
here=$(realpath -- "$(dirname -- "$0")")
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
cd "$build"

"${CC:-cc}" -shared -fPIC -Wall -Wextra -Werror -I"$here/../../../src/capi/include" "$here/sample.c" -o sample.so
for name in sample-2 old-sample misnamed; do cp sample.so "$name.so"; done
echo "no library" >broken.so

timeout 60 "$command" "$@" "$here/load.lua" | diff "$here/load.expected" -

version=$("$command" -v)
if [[ $version == 'Lua 5'* ]]; then
  echo "skip  the sandbox, which Lua lacks"
else
  LUA_CPATH='./?.so' "$command" --sandbox -e 'assert(not pcall(require, "sample") and not (package or {}).loadlib)'
fi
echo "ok    binary modules"
