# shellcheck shell=bash
# What the other scripts share. Sourcing it moves to the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_packages=(
  g++ cmake ninja-build ccache pkg-config libuv1-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc
  libgrpc++-dev libabsl-dev prometheus-cpp-dev libcpp-httplib-dev libcli11-dev libfmt-dev libspdlog-dev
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

# Debian's package would also start a Prometheus service, so it is only unpacked.
need_prometheus() {
  command -v prometheus >/dev/null && command -v promtool >/dev/null && return
  [[ -d .tools/prometheus ]] || unpack_packages .tools/prometheus prometheus
  PATH=$PWD/.tools/prometheus/usr/bin:$PATH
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

need_node() { command -v node >/dev/null || need_packages nodejs; }

need_npm_packages() {
  need_node
  command -v npm >/dev/null || need_packages npm
  [[ node_modules/.package-lock.json -nt package-lock.json ]] && return
  say "installing the npm packages in package.json"
  npm ci --ignore-scripts --loglevel=error >/dev/null
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
  cmake -S . -B "$1" -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache --log-level=WARNING "${@:2}" >/dev/null
}

need_build_tools() { need_packages "${build_packages[@]}"; }
