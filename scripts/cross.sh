# shellcheck shell=bash disable=SC2034
# Building for other processors and C libraries. It follows lib.sh.

probe_triples=(x86_64-linux-gnu.2.28 x86_64-linux-musl aarch64-linux-gnu.2.28 aarch64-linux-musl)
arm64_root=$PWD/.tools/arm64

need_zig() { conda_package zig=0.15 "$PWD/.tools/zig"; }

# zig_compiler cc|c++ TRIPLE: the path of a program that is that compiler.
zig_compiler() {
  local file=$PWD/.tools/zig/$2-$1
  [[ -x $file ]] || {
    # Without -dynamic, a program for musl would be static.
    printf '#!/bin/sh\nexec "%s" %s -target %s -dynamic "$@"\n' "$PWD/.tools/zig/bin/zig" "$1" "$2" >"$file"
    chmod +x "$file"
  }
  echo "$file"
}

# describe_libuv PREFIX LINKER_FLAGS, for pkg-config.
describe_libuv() {
  printf 'Name: libuv\nDescription: libuv\nVersion: %s\nCflags: -I%s/include\nLibs: %s\n' \
    "$(pkg-config --modversion libuv)" "$1" "$2" >"$1/lib/pkgconfig/libuv.pc"
}

# configure_with_zig FOLDER TRIPLE LIBUV_PREFIX
configure_with_zig() {
  PKG_CONFIG_LIBDIR=$3/lib/pkgconfig cmake -S . -B "$1" -G Ninja --log-level=WARNING \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="${2%%-*}" -DLOOPSCOPE_AGENT=OFF -DLOOPSCOPE_PROBES=ON \
    -DCMAKE_C_COMPILER="$(zig_compiler cc "$2")" -DCMAKE_CXX_COMPILER="$(zig_compiler c++ "$2")" \
    -DCMAKE_CXX_FLAGS=-g0 -DCMAKE_MODULE_LINKER_FLAGS=-Wl,--strip-debug >/dev/null
}

# apt_elsewhere STATE_FOLDER DEBIAN_ARCHITECTURE ARGUMENT...: apt-get, as on a machine of that kind with nothing installed.
apt_elsewhere() {
  mkdir -p "$1/lists/partial" "$1/archives/partial"
  touch "$1/status"
  apt-get -qq -o APT::Architecture="$2" -o APT::Architectures="$2" -o APT::Sandbox::User=root -o Dir::State="$1" \
    -o Dir::State::status="$1/status" -o Dir::Cache="$1" -o Debug::NoLocking=1 "${@:3}"
}

# need_arm64_root PACKAGE...: unpacks the libraries among them, for arm64. Nothing is installed.
need_arm64_root() {
  [[ -d $arm64_root ]] && return
  local state=$arm64_root.apt package archive libraries=(libc6-dev libstdc++-12-dev)
  for package in "$@"; do [[ $package != *-dev ]] || libraries+=("$package"); done
  say "unpacking arm64 libraries into $arm64_root"
  apt_elsewhere "$state" arm64 update
  apt_elsewhere "$state" arm64 install -y --download-only --no-install-recommends "${libraries[@]}" busybox-static
  rm -rf "$arm64_root.part"
  for archive in "$state"/archives/*.deb; do dpkg-deb -x "$archive" "$arm64_root.part"; done
  # A link to an absolute path would lead out of it.
  while IFS= read -r -d '' link; do
    ln -sfnr "$arm64_root.part$(readlink "$link")" "$link"
  done < <(find "$arm64_root.part" -lname '/*' -print0)
  mv "$arm64_root.part" "$arm64_root"
}
