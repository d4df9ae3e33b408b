#!/usr/bin/env bash
# Builds the C tests against a library with Lua 5.4's C API, runs them, and compares what each
# prints with its .expected file. README.md describes the options.
set -euo pipefail
shopt -s nullglob
export LC_ALL=C

usage() {
  echo "usage: run.sh LIBRARY [--headers FOLDER] [--valgrind] [--record] [--keep FOLDER] [TEST...]" >&2
  exit 2
}

here=$(realpath -- "$(dirname -- "$0")")
our_headers=$(realpath -- "$here/../../src/capi/include")
[[ $# -ge 1 && -f $1 ]] || usage
library=$(realpath -s -- "$1")
shift
headers=$our_headers build='' record=false launcher=() chosen=()
while [[ $# -gt 0 ]]; do
  case $1 in
    --headers) [[ -d ${2-} ]] || usage; headers=$(realpath -- "$2"); shift ;;
    --keep) [[ -n ${2-} ]] || usage; build=$(realpath -m -- "$2"); shift ;;
    --valgrind) launcher=(valgrind --quiet --error-exitcode=99 --leak-check=full) ;;
    --record) record=true ;;
    -*) usage ;;
    *) chosen+=("${1%.*}") ;;
  esac
  shift
done
if [[ -z $build ]]; then
  build=$(mktemp -d)
  trap 'rm -rf "$build"' EXIT
fi
mkdir -p "$build"
cd "$here"

list_symbols=(nm --defined-only --extern-only --dynamic)
[[ $library != *.a ]] || list_symbols=(readelf --symbols --wide)
"${list_symbols[@]}" "$library" | grep -vwE 'UND|LOCAL' | grep -oE '\b(lua|luaL|luaopen|perilune)_\w+' |
  sort -u >"$build/exported"

flags=(-g -Wall -Wextra -Wpedantic -Werror -I"$headers")
grep -qx lua_closethread "$build/exported" || flags+=(-DWITHOUT_CLOSETHREAD)
libraries=("$library" "-Wl,-rpath,$(dirname -- "$library")" -lm -ldl -lpthread)
groups=(api/*.c)
programs=(abi.c hosts/*.c hosts/*.cpp)
if readelf --symbols --wide "$library" | grep -w __cxa_throw >/dev/null; then
  libraries+=(-lstdc++)
  flags+=(-DWITH_EXCEPTIONS)
  programs+=(cxx/exceptions.cpp)
  ! grep -q '^perilune_' "$build/exported" || programs+=(cxx/own_messages.cpp)
fi
interface=("$our_headers"/{lua,lauxlib,lualib}.h)
# The name tells whose library it is. Its symbols would not, once ours had lost them.
if [[ ${library##*/} == liblua* ]]; then
  echo "skip  extensions, which Lua's library lacks"
elif ! grep -q '^perilune_' "$build/exported" || ! grep -qx lua_closethread "$build/exported"; then
  echo "error: $library does not export all of Perilune's API, and is not named liblua*" >&2
  exit 1
elif [[ ! -f $headers/perilune.h ]]; then
  echo "skip  extensions, since $headers has no perilune.h"
else
  groups+=(extensions/*.c)
  interface+=("$our_headers/perilune.h")
fi

compile() { "${CC:-cc}" -std=c11 -D_POSIX_C_SOURCE=200809L "${flags[@]}" "$@"; }

passed=0 failed=0 ran=()

report() {
  ran+=("$1")
  if [[ $2 -eq 0 ]]; then
    echo "ok    $1"
    passed=$((passed + 1))
  else
    echo "FAIL  $1"
    cat "$build/problems"
    failed=$((failed + 1))
  fi
}

is_chosen() { [[ ${#chosen[@]} -eq 0 || " ${chosen[*]} " == *" ${1%.*} "* ]]; }

# Runs a command in an empty folder, and compares its output with that expected of source file $1.
check() {
  local name=${1%.*} status=0
  shift
  rm -rf "$build/folder" && mkdir "$build/folder"
  (cd "$build/folder" && timeout 600 "${launcher[@]}" "$@") </dev/null >"$build/output" \
    2>"$build/problems" || status=$?
  [[ $status -eq 0 ]] || echo "exit status $status" >>"$build/problems"
  if $record && [[ $status -eq 0 ]]; then cp "$build/output" "$name.expected"; fi
  diff -a -U1 -F '^== ' "$name.expected" "$build/output" >>"$build/problems" 2>&1 || status=1
  report "$name" $status
}

# Lists what the headers declare, or the library exports, that no test mentions.
list_untested() {
  {
    grep -E '^lua' "$build/exported" | grep -vx -e lua_ident -e luaL_checkversion_
    grep -hE '^(#define|[A-Z]+_API) ' "${interface[@]}" | grep -oP '\b(lua|luaL|perilune)_\w+(?=\()'
  } | sort -u | comm -23 - <(grep -ohE '\w+' "${groups[@]}" | sort -u)
}

unset LUA_PATH LUA_PATH_5_4 LUA_CPATH LUA_CPATH_5_4
compile -I. harness.c show.c "${groups[@]}" "${libraries[@]}" -o "$build/tests"
for source in "${groups[@]}"; do
  is_chosen "$source" || continue
  # A test of os.exit leaves its state open, which valgrind calls possibly lost.
  VALGRIND_OPTS='--errors-for-leak-kinds=definite --show-leak-kinds=definite' \
    check "$source" "$build/tests" "$source"
done

for source in "${programs[@]}"; do
  is_chosen "$source" || continue
  program=$build/$(basename -- "${source%.*}")
  if [[ $source == *.cpp ]]; then
    "${CXX:-c++}" -std=c++11 "${flags[@]}" "$source" "${libraries[@]}" -o "$program"
  else
    compile "$source" "${libraries[@]}" -o "$program"
  fi
  check "$source" "$program"
done

if is_chosen exports && grep -q '^perilune_' "$build/exported"; then
  kind=(--dynamic)
  [[ $library != *.a ]] || kind=()
  nm --defined-only --extern-only --format=just-symbols "${kind[@]}" "$library" |
    sed -nE '/^(lua|luaL|luaopen)_|^perilune_.*[^_]$|^$|:$/! s/^/exports /p' | sed 10q >"$build/problems" || true
  report exports "$(wc -l <"$build/problems")"
fi

if is_chosen coverage; then
  list_untested | sed 's/^/no test uses /' >"$build/problems"
  report coverage "$(wc -l <"$build/problems")"
fi

for name in "${chosen[@]}"; do
  [[ " ${ran[*]} " != *" $name "* ]] || continue
  echo "there is no such test for this library" >"$build/problems"
  report "$name" 1
done

echo "$passed passed, $failed failed"
[[ $failed -eq 0 && $passed -gt 0 ]]
