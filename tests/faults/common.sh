# shellcheck shell=bash
# Shared by the tests of faults. Each runs in namespaces of its own, so the only sockets, processes and shared
# files that it can see are those that it made.
# shellcheck source=tests/launch/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../launch/common.sh"
source scripts/hosts.sh
need_packages libfabric1
isolate "tests/faults/${0##*/}" "$@"
HERE=$PWD/tests/faults
# shellcheck disable=SC2034
PROVIDERS=(shm udp ofi)
export FI_PROVIDER='tcp;ofi_rxm'

# prepare HOSTS PROGRAM...: makes the hosts, and builds the programs into the scratch folder.
prepare() {
    local name
    make_hosts "$1"
    begin
    for name in "${@:2}"; do mpicc -O1 "${FLAGS[@]}" "$HERE/$name.c" -o "$name"; done
}

# cannot WHAT WHY
cannot() {
    echo "skipped $1: $2"
    [[ ${CI:-} != true ]] || failed=$((failed + 1))
}

milliseconds_since() { echo $(((${EPOCHREALTIME/[.,]/} - $1) / 1000)); }
