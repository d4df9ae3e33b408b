#!/usr/bin/env bash
# Runs each driver with the given Lua and compares what it prints with NAME.expected.
set -u

usage() {
  echo "usage: run.sh LUA_EXECUTABLE" >&2
  exit 2
}

[[ $# -eq 1 ]] || usage
lua=$(type -P -- "$1") || usage
lua=$(realpath -s -- "$lua")
cd "$(dirname -- "$0")" || exit 2

# Debian files inspect, MessagePack and luacheck under older versions only; they run on 5.4.
LUA_PATH="$PWD/lib/?.lua"
for version in 5.4 5.3 5.1; do
  LUA_PATH+=";/usr/share/lua/$version/?.lua;/usr/share/lua/$version/?/init.lua"
done
export LUA_PATH LUA_CPATH='' LC_ALL=C
unset LUA_INIT LUA_INIT_5_4 LUA_PATH_5_4 LUA_CPATH_5_4

output=$(mktemp) || exit 2
trap 'rm -f "$output"' EXIT

passed=0 failed=0
for driver in *.lua; do
  name=${driver%.lua}
  timeout -k 5 60 "$lua" "$driver" </dev/null >"$output"
  status=$?
  if [[ $status -eq 0 ]] && cmp -s "$name.expected" "$output"; then
    echo "ok    $name"
    passed=$((passed + 1))
  else
    echo "FAIL  $name (exit status $status)"
    diff -a "$name.expected" "$output" | head -n 10
    failed=$((failed + 1))
  fi
done
echo "$passed passed, $failed failed"
[[ $failed -eq 0 ]]
