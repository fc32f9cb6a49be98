# shellcheck shell=bash
# Shared by the tests of the commands. Each runs in a scratch folder that holds ./job, built from job.c.
#
#   TEST_PREFIX   the installed Tramline (default target/prefix)
# shellcheck source=scripts/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib.sh"
PREFIX=$(realpath "${TEST_PREFIX:-target/prefix}")
SOURCE=$PWD/tests/launch/job.c
# shellcheck disable=SC2034
FLAGS=(-Wall -Wextra -Werror)
export LC_ALL=C
passed=0 failed=0

begin() {
    SCRATCH=$(mktemp -d)
    trap 'rm -rf "$SCRATCH"' EXIT
    cd "$SCRATCH" || exit
    PATH=$PREFIX/bin:$PATH
    ulimit -c 0
    mpicc "${FLAGS[@]}" "$SOURCE" -o job
}

# judge WHAT STATUS PATTERN ACTUAL_STATUS OUTPUT
judge() {
    # shellcheck disable=SC2053
    if [[ $4 == $2 && $5 == $3 ]]; then
        passed=$((passed + 1))
        echo "ok      $1"
    else
        failed=$((failed + 1))
        printf 'FAILED  %s\n  wanted status %s and: %s\n  got status %s and: %s\n' "$1" "$2" "$3" "$4" "${5:0:3000}"
    fi
}

# expect WHAT STATUS PATTERN COMMAND...: the status, and both outputs together, match these glob patterns.
expect() {
    local output status=0
    output=$(timeout -k 2 60 "${@:4}" 2>&1 </dev/null) || status=$?
    judge "$1" "$2" "$3" "$status" "$output"
}

# expect_shell WHAT STATUS PATTERN LINE: the same for a line of bash.
expect_shell() { expect "$1" "$2" "$3" bash -o pipefail -c "$4"; }

# The rest of one line, in a pattern.
# shellcheck disable=SC2034
REST=$'*([!\n])'

# eventually COMMAND...: succeeds within 20 s.
eventually() {
    local limit=$((SECONDS + 20))
    until "$@"; do
        ((SECONDS < limit)) || return 1
        sleep 0.02
    done
}

has_ready() { [[ $(grep -c ready log) == "$1" ]]; }

# The processes that carry this test's mark in their environment.
marked() { grep -lsxzF "MARK=$SCRATCH" /proc/[0-9]*/environ | cut -d/ -f3 || true; }
none_marked() { [[ -z $(marked) ]]; }

# start RANKS ARGUMENT...: starts a job as $JOB, in a group of its own, and waits until its ranks are ready.
start() {
    : >log
    set -m
    mpiexec --timeout 60 -x "MARK=$SCRATCH" -n "$@" >log 2>&1 </dev/null &
    JOB=$!
    set +m
    eventually has_ready "$1" && [[ $(marked | wc -l) -ge $1 ]] && return
    cat log
    exit 1
}

# expect_end WHAT STATUS PATTERN: of the job from `start`, which leaves no process behind.
expect_end() {
    local status=0
    wait "$JOB" 2>/dev/null || status=$?
    eventually none_marked || status="$status, leaving $(marked | xargs)"
    judge "$1" "$2" "$3" "$status" "$(grep -v ready log)"
}

# A wrapper that forks, starts a daemon, and ignores polite signals.
# shellcheck disable=SC2034
STUBBORN=(sh -c 'trap "" INT TERM HUP; (setsid sleep 100 &); ./job hang & wait')

conclude() {
    echo "${0##*/}: $passed passed, $failed failed"
    ((passed > 0 && failed == 0))
}
