#!/usr/bin/env bash
# Runs the test suites of LPeg, lua-cjson and LuaFileSystem on Debian's builds of those modules, in a
# host with each of two static libraries. Both hosts must succeed, and print the same.
set -euo pipefail
shopt -s nullglob

if [[ $# -ne 2 || ! -f $1 || ! -f $2 ]]; then
  echo "usage: run.sh LIBPERILUNE.a LIBLUA.a" >&2
  exit 2
fi
here=$(realpath -- "$(dirname -- "$0")")
sources=${XDG_CACHE_HOME:-$HOME/.cache}/perilune-ci/sources
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

# The suites are only in the source packages. Those are listed apart from the system's own lists.
apt_sources() {
  apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$build/parts" \
    -o Dir::State::Lists="$build/lists" -o Dir::Cache="$build" -o APT::Sandbox::User="$(id -un)" "$@"
}

list_sources() {
  mkdir -p "$build/parts" "$build/lists/partial"
  for list in /etc/apt/sources.lis[t] /etc/apt/sources.list.d/debian.*; do
    sed -e 's/^deb /deb-src /' -e 's/^Types: .*/Types: deb-src/' "$list" >"$build/parts/${list##*/}"
  done
  apt_sources update
}

# Copies the source of an installed package to the folder $2.
unpack() {
  local version folder
  version=$(dpkg-query --show --showformat '${source:Version}' "$1")
  folder=$sources/$1-$version
  if [[ ! -d $folder ]]; then
    [[ -d $build/lists ]] || list_sources
    mkdir -p "$sources" "$build/download"
    (cd "$build/download" && apt_sources source --download-only "$1=$version")
    dpkg-source --no-check --no-copy -x "$build/download/$1"_*.dsc "$build/download/$1" >/dev/null
    mv "$build/download/$1" "$folder"
  fi
  rm -rf "$2" && cp -r "$folder" "$2"
}

# Runs a package's suite, which is the script $3 in the folder $2, after the command $4.
# The lines that start with `[` show tables, in an order that Lua leaves open.
check() {
  for host in lua perilune; do
    unpack "$1" "$build/source"
    (cd "$build/source/$2" && ${4-true} && "$build/$host" "$3") |
      grep -av '^\[' >"$build/$host.output"
  done
  diff -a "$build/lua.output" "$build/perilune.output"
  echo "ok    $1: $(tail -n 1 "$build/perilune.output")"
}

link() {
  cc -Wall -Wextra -Werror -I"$here/../../../src/capi/include" "$here/host.c" \
    -Wl,-E,--whole-archive "$1" -Wl,--no-whole-archive -lm -ldl -lpthread -o "$build/$2"
}

link "$1" perilune
link "$2" lua
modules=$(pkg-config --variable=INSTALL_CMOD lua5.4)
export LC_ALL=C LUA_PATH_5_4='./?.lua;/usr/share/lua/5.4/?.lua' LUA_CPATH_5_4="$modules/?.so"
check lua-lpeg . test.lua
check lua-cjson tests test.lua 'perl -X genutf8.pl'
check lua-filesystem . tests/test.lua
