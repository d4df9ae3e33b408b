#!/usr/bin/env bash
# Links operations.c with Perilune's static library and with Lua's, and prints the best time of each.
set -euo pipefail

if [[ $# -lt 1 || $# -gt 3 || ! -f $1 || ! ${2-1} =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: run.sh LIBPERILUNE.a [ROUNDS [LIBLUA.a]]" >&2
  exit 2
fi
rounds=${2-15}
lua=${3-$(pkg-config --variable=libdir lua5.4)/liblua5.4.a}
here=$(dirname -- "$0")
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

cc -O2 -Wall -Wextra -Werror -I"$here/../../src/capi/include" -c "$here/operations.c" -o "$build/operations.o"
cc "$build/operations.o" "$1" -lm -ldl -lpthread -o "$build/perilune"
cc "$build/operations.o" "$lua" -lm -ldl -o "$build/lua"

for ((round = 0; round < rounds; round++)); do
  "$build/perilune" | sed 's/^/perilune\t/'
  "$build/lua" | sed 's/^/lua\t/'
done >"$build/times"

LC_ALL=C awk -F '\t' '
  !seen[$2]++ { names[++count] = $2 }
  !(($1, $2) in best) || $3 < best[$1, $2] { best[$1, $2] = $3 }
  END {
    print "| Operation | Perilune, ns | Lua 5.4, ns | Ratio |\n| --- | ---: | ---: | ---: |"
    for (i = 1; i <= count; i++) {
      ours = best["perilune", names[i]]
      theirs = best["lua", names[i]]
      printf "| %s | %.1f | %.1f | %.2f |\n", names[i], ours, theirs, ours / theirs
    }
  }' "$build/times"
