# shellcheck shell=bash
# Functions that the scripts in this directory share. Sourcing it changes to the project's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
build_directory=build

# Installs those of the named Debian packages that are missing.
install_missing_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian: install the equivalents of scripts/packages.txt yourself." >&2
    return
  fi
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}" >&2
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "That needs root, and there is no sudo. Have them installed, then run this again." >&2
      return 1
    fi
    apt=(sudo "${apt[@]}")
  fi
  "${apt[@]}" update >&2
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2
}

# Installs the packages of scripts/packages.txt for the given purposes.
install_packages_for() {
  local purpose line names packages=()
  while read -r purpose line; do
    if [[ " $* " == *" $purpose "* ]]; then
      read -ra names <<<"$line"
      packages+=("${names[@]}")
    fi
  done <scripts/packages.txt
  install_missing_packages "${packages[@]}"
}

# Installs the tools that test, lint and type-check the TypeScript. Kappa itself needs no Node.
install_node_tools() {
  [[ node_modules/.package-lock.json -nt package-lock.json ]] ||
    npm ci --engine-strict --no-audit --no-fund --ignore-scripts >&2
}

# Configures build/. Arguments go to cmake.
configure_build() {
  local generator=()
  [[ -f $build_directory/CMakeCache.txt ]] || generator=(-G Ninja)
  cmake -S . -B "$build_directory" "${generator[@]}" --log-level=WARNING -DKAPPA_WERROR=ON "$@" >&2
}

# Builds the given targets. A file that includes Clang takes 1 GB to compile.
build_targets() {
  local jobs gigabytes
  jobs=$(nproc)
  gigabytes=$(awk '/^MemAvailable/ { print int($2 / 1200000) }' /proc/meminfo)
  ((jobs <= gigabytes)) || jobs=$((gigabytes > 0 ? gigabytes : 1))
  cmake --build "$build_directory" --parallel "$jobs" --target "$@" >&2
}
