# shellcheck shell=bash
# Shared by the benchmarks that run other people's programs on two ranks of one host, on Tramline and on its peers.
#
#   TEST_PREFIX   the installed Tramline (default target/prefix)
#   TURNS         default 5
# shellcheck source=tests/outside/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tests/outside/common.sh" --quick # so that it does not read the benchmark's arguments
PEERS=$(benches/peers) TURNS=${TURNS:-5}
export LC_ALL=C OMP_NUM_THREADS=1

# MPICH, MVAPICH and Intel MPI share a binary interface, but not their library's name.
for peer in mpich mvapich intel; do
    mkdir "$WORK/$peer"
    for name in libmpi.so.{0,12}; do ln -s "$(realpath "$PEERS/$peer/lib/libmpi.so")" "$WORK/$peer/$name"; done
done

# on MPI COMMAND...: runs a job in $WORK, with each rank bound to a processor.
on() {
    local home=$PEERS/$1 launcher
    local library=LD_LIBRARY_PATH=$WORK/$1:$home/lib:${LD_LIBRARY_PATH:-}
    case $1 in
    tramline) launcher=("$PREFIX/bin/mpiexec") ;;
    openmpi) launcher=(env "$library" "$home/bin/mpiexec" --allow-run-as-root --use-hwthread-cpus --mca btl "self,sm") ;;
    intel) launcher=(env "$library" "PATH=$home/bin:$PATH" "I_MPI_ROOT=$home" I_MPI_FABRICS=shm mpiexec -localhost 127.0.0.1) ;;
    *) launcher=(env "$library" "$home/bin/mpiexec" -localhost 127.0.0.1 -bind-to hwthread) ;;
    esac
    (cd "$WORK" && timeout 120 "${launcher[@]}" -n 2 "${@:2}" </dev/null)
}

# Reads lines of `NAME SIZE PEER TURN THEIR_TIME OUR_TIME`. A case's lead is the median over the turns of the peer's time
# divided by ours, against the peer where that is least. Prints each lead, their mean, and the cases below 0.9.
leads() {
    awk '{ print $1, $2, $3, $5 / $6, $5, $6 }' | sort -k1,1 -k2,2n -k3,3 -k4,4g | awk '
    { key = $1 " " $2; if (key != cases[n]) cases[++n] = key; peers[$3]; turns[key, $3, ++counts[key, $3]] = $0 }
    END {
        for (i = 1; i <= n; i++) {
            lead = ""
            for (peer in peers) if (counts[cases[i], peer]) {
                split(turns[cases[i], peer, int((counts[cases[i], peer] + 1) / 2)], turn, " ")
                if (lead == "" || turn[4] < lead) { lead = turn[4]; times = sprintf("%9.4g against %9.4g on %s", turn[6], turn[5], peer) }
            }
            split(cases[i], part, " ")
            if (part[1] != last) printf "%s%-22s from %d:", last ? "\n" : "", part[1], part[2]
            last = part[1]; logs += log(lead < 4 ? lead : 4)
            printf " %.*f", lead < 10 ? 2 : 0, lead
            if (lead < 0.9) behind[++lost] = sprintf("%-30s %.2fx %s", cases[i], lead, times)
        }
        printf "\n%d cases; geometric mean, counted up to 4x: %.2fx; %d below 0.9x\n", n, exp(logs / n), lost
        for (i = 1; i <= lost; i++) print behind[i]
    }'
}

# race MEASURE NAME PEER...: `MEASURE MPI NAME` prints lines of `CASE SIZE TIME`. In each turn it runs on every peer and,
# in their midst, on Tramline. Prints lines for `leads`.
race() {
    local turn mpi peers=("${@:3}")
    for turn in $(seq "$TURNS"); do
        for mpi in "${peers[@]::1}" tramline "${peers[@]:1}"; do
            "$1" "$mpi" "$2" >"$WORK/$mpi.times" && [[ -s $WORK/$mpi.times ]] && continue
            echo "$2 failed on $mpi" >&2
            [[ $mpi != tramline ]]
        done
        for mpi in "${peers[@]}"; do
            awk -v peer="$mpi" -v turn="$turn" 'NR == FNR { ours[$1, $2] = $3; next }
                ($1, $2) in ours { print $1, $2, peer, turn, $3, ours[$1, $2] }' "$WORK"/{tramline,"$mpi"}.times
        done
    done
}
