# shellcheck shell=bash
# Shared by the scripts: moves to the checkout's root, and installs what a step needs.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
PATH=$PATH:$HOME/.cargo/bin:/usr/sbin
# Tests and benchmarks see the defaults, whatever the user has tuned.
export TRAMLINE_PROFILE=none

# Outside programs live here, so that a fresh clone need not fetch them again.
TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/tramline

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs the Debian packages that are missing.
need_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Unpacks Debian packages under $TOOLS/debian, with those of their dependencies that the system lacks.
# Installed, another MPI would take the names `mpicc` and `mpiexec`, and build systems would find it.
need_unpacked() {
    local root=$TOOLS/debian package archive
    for package; do
        [[ ! -e $root/unpacked/$package ]] || continue
        mkdir -p "$root"/{unpacked,archives/partial}
        apt-cache show "$package" &>/dev/null || as_root apt-get update -qq
        apt-get install -y -qq --reinstall --no-install-recommends --download-only -o Debug::NoLocking=1 \
            -o APT::Sandbox::User=root -o "Dir::Cache::archives=$root/archives" "$package" >&2
        for archive in "$root"/archives/*.deb; do
            [[ -e $root/unpacked/${archive##*/} ]] || dpkg -x "$archive" "$root"
            touch "$root/unpacked/${archive##*/}"
        done
        touch "$root/unpacked/$package"
    done
}

# need_python NAME REQUIREMENT...: a virtual environment at $TOOLS/NAME that holds these PyPI packages.
need_python() {
    local home=$TOOLS/$1
    shift
    [[ $(cat "$home/requirements" 2>/dev/null) == "$*" ]] && return 0
    need_packages python3-venv
    python3 -m venv "$home"
    "$home/bin/pip" install -q "$@" >&2
    echo "$*" >"$home/requirements"
}

# run_cases BINARY [ARGUMENT...]: runs one of the test binaries in tests/Cargo.toml.
run_cases() {
    cargo test --locked -p tramline-tests --test "$1" -- "${@:2}"
}

# prepare_guest_cases FILTER: installs and builds what these cases of tests/guest need, and prints the path of
# the binary. In the guest, `TEST_PHASE=run BINARY FILTER` runs them.
prepare_guest_cases() {
    TEST_PHASE=prepare run_cases guest "$1"
}
