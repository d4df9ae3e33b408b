#!/usr/bin/env bash
# Makes a static library that exports only the C API, from the one that Cargo builds. That one also
# exports Rust's runtime, whose fmod, floorf and others would take the place of the host's own.
set -euo pipefail

if [[ $# -lt 1 || $# -gt 2 || ! -f $1 ]]; then
  echo "usage: seal.sh LIBPERILUNE.a [OUTPUT.a]    (without the second, replaces the first)" >&2
  exit 2
fi
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

# Names that end in `_` are private, but for one of Lua's.
"${READELF:-readelf}" --symbols --wide "$1" |
  awk '$5 == "GLOBAL" && $6 == "DEFAULT" && $7 != "UND" && $8 ~ /^((lua|luaL|luaopen)_.*|perilune_.*[^_])$/ { print $8 }' |
  sort -u >"$build/api"
if [[ ! -s $build/api ]]; then
  echo "error: $1 has no C API; build it with the feature capi or cxx" >&2
  exit 1
fi

# One object lets all else be local. Section groups go, since a host's copy would replace ours.
sed 's/^/--undefined=/' "$build/api" >"$build/roots"
"${LD:-ld}" --relocatable --gc-sections --force-group-allocation "@$build/roots" "$1" -o "$build/perilune.o"
"${OBJCOPY:-objcopy}" --keep-global-symbols="$build/api" --remove-section=.llvmbc --remove-section=.llvmcmd \
  "$build/perilune.o"
"${AR:-ar}" rcsD "$build/sealed.a" "$build/perilune.o"
mv -f "$build/sealed.a" "${2-$1}"
