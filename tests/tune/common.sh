# shellcheck shell=bash
# Shared by the tests of `tramline tune` and of profiles. Their home folder is a scratch folder.
# shellcheck source=tests/launch/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../launch/common.sh"

begin_tuning() {
    local root=$PWD
    begin
    mpicc "${FLAGS[@]}" "$root/benches/ping-pong.c" -o ping-pong
    export HOME=$SCRATCH
    unset TRAMLINE_PROFILE XDG_CONFIG_HOME
    PROFILE_PATH=$(tramline info | sed -n 's/.* would write //p')
    MACHINE=$(basename "$PROFILE_PATH" .profile)
}

# profile FILE LINE...
profile() { printf '%s\n' "version = 1" "${@:2}" "machine = $MACHINE" >"$1"; }

# Every message of this program is longer than any default eager limit.
# shellcheck disable=SC2034
ECHO=(./ping-pong 131072 1)

# goes WHAT WAYS MPIEXEC_ARGUMENT...: the provider and the way by which each rank's messages went.
goes() {
    local output status=0
    output=$(TRAMLINE_STATS=1 mpiexec --timeout 60 "${@:3}" 2>&1 </dev/null) || status=$?
    judge "$1" 0 "$2" "$status" "$(awk -F ': ' '
        /warning/ { print }
        $4 == "eager bytes" && $5 > 1e6 { print $3, "eager" }
        $4 == "rendezvous bytes copied" && $5 > 1e6 { print $3, "pipelined" }
        $4 == "direct bytes" && $5 > 1e6 { print $3, "direct" }' <<<"$output" | sort | paste -sd ,)"
}
