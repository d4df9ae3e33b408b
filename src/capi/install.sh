#!/usr/bin/env bash
# Installs the C API: its headers, a static and a shared library, and a pkg-config file.
set -euo pipefail

features=capi
if [[ ${1-} == --cxx ]]; then
  features=cxx
  shift
fi
if [[ $# -lt 1 || $# -gt 2 || -z $1 || $1 == -* || ($# -eq 2 && ! -f $2) ]]; then
  echo "usage: install.sh [--cxx] PREFIX [LIBPERILUNE.a]    (without a library, builds it)" >&2
  exit 2
fi
root=$(realpath -- "$(dirname -- "$0")/../..")
prefix=$(realpath -m -s -- "$1")
destination=${DESTDIR-}$prefix
version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml")
system_libraries=(-lm -ldl -lpthread)

archive=${2-}
if [[ -z $archive ]]; then
  target=$(realpath -m -- "${CARGO_TARGET_DIR:-$root/target}")
  cargo rustc --manifest-path "$root/Cargo.toml" --target-dir "$target" \
    --release --lib --features "$features" --crate-type staticlib
  archive=$target/release/libperilune.a
fi

build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

"$root/src/capi/seal.sh" "$archive" "$build/libperilune.a"
if "${READELF:-readelf}" --symbols --wide "$build/libperilune.a" | grep -w __cxa_throw >/dev/null; then
  system_libraries+=("-l${CXXSTDLIB:-stdc++}")
elif [[ $features == cxx ]]; then
  echo "error: $archive was built without the feature cxx" >&2
  exit 1
fi

# Linking the archive saves a second build.
"${CC:-cc}" -shared -o "$build/libperilune.so.0" -Wl,-soname,libperilune.so.0 \
  -Wl,--whole-archive "$build/libperilune.a" -Wl,--no-whole-archive "${system_libraries[@]}" \
  -Wl,--gc-sections,-Bsymbolic,--no-undefined

cat >"$build/perilune.pc" <<END
prefix=${prefix// /\\ }
libdir=\${prefix}/lib
includedir=\${prefix}/include/perilune

Name: Perilune
Description: A fast, safe Lua 5.4 virtual machine for games
Version: $version
Cflags: -I\${includedir}
Libs: -L\${libdir} -lperilune
Libs.private: ${system_libraries[*]}
END

install -D -m 644 -t "$destination/include/perilune" "$root"/src/capi/include/*
install -D -m 644 -t "$destination/lib/pkgconfig" "$build/perilune.pc"
install -m 644 "$build/libperilune.a" "$destination/lib/libperilune.a"
install -m 755 "$build/libperilune.so.0" "$destination/lib"
ln -sf libperilune.so.0 "$destination/lib/libperilune.so"
echo "Installed Perilune $version in $destination"
