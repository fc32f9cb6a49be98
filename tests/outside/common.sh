# shellcheck shell=bash
# Shared by the scripts that run outside programs. Each takes `--quick` for a few seconds' selection.
#
#   TEST_PREFIX      the installed Tramline (default target/prefix)
#   TEST_PROVIDERS   the providers to run on (default "shm udp")
#   TEST_TIMEOUT     seconds for one job (default 300; 1800 for the whole of mpi4py)
# shellcheck source=scripts/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib.sh"

# shellcheck disable=SC2034 # read by the scripts
case $* in
'') QUICK='' ;;
--quick) QUICK=1 ;;
*) echo "usage: $0 [--quick]" >&2 && exit 2 ;;
esac
PREFIX=${TEST_PREFIX:-$PWD/target/prefix}
[[ -x $PREFIX/bin/mpiexec ]] || { echo "no Tramline in $PREFIX: run scripts/install $PREFIX" >&2; exit 2; }
read -ra PROVIDERS <<<"${TEST_PROVIDERS:-shm udp}"
export TRAMLINE_INTERFACE=lo

# Jobs run here, and their output goes to $LOG.
WORK=$(mktemp -d)
LOG=$WORK/log
trap 'rm -rf "$WORK"' EXIT
passed=0 failed=0

# launch PROVIDER RANKS COMMAND...
launch() {
    (cd "$WORK" && TRAMLINE_PROVIDER=$1 timeout -k 5 "${TEST_TIMEOUT:-300}" \
        "$PREFIX/bin/mpiexec" -n "$2" "${@:3}") >"$LOG" 2>&1 </dev/null
}

# on_each_provider NAME RANKS FUNCTION ARGUMENT...: a test is `FUNCTION PROVIDER RANKS ARGUMENT...`.
on_each_provider() {
    local provider began status
    for provider in "${PROVIDERS[@]}"; do
        began=$SECONDS status=0
        "$3" "$provider" "$2" "${@:4}" || status=$?
        if ((status == 0)); then
            passed=$((passed + 1))
            echo "ok      $1, $2 ranks on $provider, $((SECONDS - began)) s"
        else
            failed=$((failed + 1))
            ((status != 124)) || status="$status (timed out)"
            echo "FAILED  $1, $2 ranks on $provider, status $status"
            tail -n 25 "$LOG"
        fi
    done
}

conclude() {
    echo "${0##*/}: $passed passed, $failed failed"
    ((passed > 0 && failed == 0))
}

# quietly COMMAND...: shows the output only if the command fails.
quietly() {
    "$@" >"$LOG" 2>&1 || { tail -n 40 "$LOG" >&2; return 1; }
}

# need_conda NAME PACKAGE...: an environment at $TOOLS/NAME that holds these packages of conda-forge.
# Without micromamba the script ends as skipped, which in CI is a failure.
need_conda() {
    local home=$TOOLS/$1
    shift
    [[ $(cat "$home/requirements" 2>/dev/null) != "$*" ]] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "skipped ${0##*/}: micromamba is not on PATH"
        if [[ ${CI:-} == true ]]; then exit 1; else exit 0; fi
    fi
    rm -rf "$home"
    quietly micromamba create -y -p "$home" --override-channels -c conda-forge "$@"
    echo "$*" >"$home/requirements"
}

# use_debian PACKAGE...: unpacks these in $DEBIAN, and lets programs find its libraries.
DEBIAN=$TOOLS/debian
use_debian() {
    local lib
    lib=$DEBIAN/usr/lib/$(uname -m)-linux-gnu
    need_unpacked "$@"
    export LD_LIBRARY_PATH=$lib:$lib/blas:$lib/lapack:$DEBIAN/lib/${lib##*/}:$DEBIAN/usr/lib/libpsm1
}

# on_open_mpi RANKS COMMAND...: `launch` on Debian's Open MPI itself, within this host.
on_open_mpi() {
    need_unpacked openmpi-bin
    (cd "$WORK" && OPAL_DESTDIR=$DEBIAN PMIX_DESTDIR=$DEBIAN timeout -k 5 "${TEST_TIMEOUT:-300}" \
        "$DEBIAN/usr/bin/orterun" --allow-run-as-root --oversubscribe --mca plm isolated --mca pml ob1 \
        --mca btl self,vader --mca oob_tcp_if_include lo -n "$@") >"$LOG" 2>&1 </dev/null || { cat "$LOG" >&2; return 1; }
}

# unpack_debian_source PACKAGE FOLDER [TAR_ARGUMENT...]: the program's own files, as Debian ships them.
# The source index is kept apart, so the system's apt settings stay as they are.
unpack_debian_source() {
    local apt=$WORK/apt
    mkdir -p "$apt/lists/partial" "$apt/parts" "$2"
    # shellcheck disable=SC2016 # apt expands these
    apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) main' \
        "Release: $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" 'Component: main' | sort -u >"$apt/list"
    local get=(apt-get -qq -o "Dir::Etc::SourceList=$apt/list" -o "Dir::Etc::SourceParts=$apt/parts"
        -o "Dir::State::Lists=$apt/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=)
    quietly "${get[@]}" update
    (cd "$apt" && quietly "${get[@]}" source --download-only --tar-only "$1")
    tar -xf "$apt/$1"_*.orig.tar.* -C "$2" --strip-components=1 "${@:3}"
}
