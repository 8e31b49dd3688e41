# shellcheck shell=bash
# What the other scripts share. Sourcing it moves to the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_packages=(
  g++ cmake ninja-build ccache pkg-config libuv1-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc
  libgrpc++-dev libabsl-dev libcpp-httplib-dev libcli11-dev libfmt-dev libspdlog-dev
  libsqlite3-dev libdw-dev nlohmann-json3-dev rapidjson-dev zlib1g-dev libcurl4-openssl-dev libncurses-dev libssl-dev
  libsqlitecpp-dev libseccomp-dev libutfcpp-dev esbuild
)

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

fail() {
  say "$@"
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the given Debian packages that are missing.
need_packages() {
  command -v dpkg-query >/dev/null || {
    say "this is not Debian, so nothing is installed. You need the equivalents of: $*"
    return
  }
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
  say "installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# need_server PROGRAM PACKAGE. Installing the package would also start a service, so it is only unpacked.
need_server() {
  local program=$1 folder=$PWD/.tools/$2
  command -v "$program" >/dev/null && return
  [[ -d $folder ]] || unpack_packages "$folder" "$2"
  PATH=$folder/usr/bin:$folder/usr/sbin:$PATH
}

# Unpacks Debian packages into a folder, without installing them.
unpack_packages() {
  local folder=$1 archive
  shift
  say "unpacking $* into $folder"
  rm -rf "$folder.part"
  mkdir -p "$folder.part"
  as_root apt-get update -qq
  (cd "$folder.part" && apt-get download -qq -o APT::Sandbox::User=root "$@")
  for archive in "$folder.part"/*.deb; do dpkg-deb -x "$archive" "$folder.part" && rm "$archive"; done
  mv "$folder.part" "$folder"
}

# conda_package SPECIFICATION FOLDER
conda_package() {
  [[ -d $2/conda-meta ]] && return
  command -v micromamba >/dev/null || fail "$1 comes from conda-forge, so micromamba must be on PATH"
  say "installing $1 into $2"
  micromamba create -q -y -p "$2" -c conda-forge "$1" >&2
}

# The one that this machine's apt uses.
debian_mirror() {
  as_root apt-get update -qq
  # shellcheck disable=SC2016
  apt-get indextargets --format '$(REPO_URI)' 'Release: bookworm' 'Identifier: Packages' | sed q
}

need_node() { command -v node >/dev/null || need_packages nodejs; }

# need_npm_packages FOLDER
need_npm_packages() {
  need_node
  command -v npm >/dev/null || need_packages npm
  [[ $1/node_modules/.package-lock.json -nt $1/package-lock.json ]] && return
  say "installing the npm packages in $1/package.json"
  (cd "$1" && npm ci --ignore-scripts --loglevel=error >/dev/null)
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
  cmake -S . -B "$1" -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache --log-level=WARNING "${@:2}" >/dev/null
}

need_build_tools() { need_packages "${build_packages[@]}"; }

need_test_tools() {
  need_packages "${build_packages[@]}" libgtest-dev libgmock-dev libbenchmark-dev wrk bind9-libs lua5.1 lua-luv python3-uvloop \
    openssl binutils bsdutils util-linux clang-16 libclang-rt-16-dev dpkg-dev file git iproute2 tmux chromium \
    fonts-dejavu-core libcap2-bin musl-tools
  need_server promtool prometheus
  need_server named bind9
  # This is the program that `go tool pprof` runs.
  [[ -d .tools/go ]] || unpack_packages "$PWD/.tools/go" golang-1.19-go
  PATH=$PATH:$(dirname "$PWD"/.tools/go/usr/lib/go-1.19/pkg/tool/*/pprof)
  need_npm_packages .
  need_npm_packages tests/nodes
  need_npm_packages tests/grafana
  need_node_for_tests
}

# The tests' own code and packages need Node 20, and Debian 12 has 18. Its npm works only with that one.
need_node_for_tests() {
  (($(node -p 'parseInt(process.versions.node)') >= 20)) && return
  local folder=$PWD/.tools/node-for-tests
  mkdir -p "$folder"
  ln -sf "$PWD/tests/nodes/node_modules/node-20/bin/node" "$folder/"
  printf '#!/bin/sh\nexec "%s" "%s" "$@"\n' "$(command -v node)" "$(command -v npm)" >"$folder/npm"
  chmod +x "$folder/npm"
  PATH=$folder:$PATH
}

# run_tests FOLDER [CTEST_OPTION...]
run_tests() { ctest --test-dir "$1" --output-on-failure --no-tests=error -j 2 "${@:2}"; }
