# shellcheck shell=bash
# A cluster on one machine, for the soak and benchmarks: each host is a network namespace with a host name of its own.
#
#   source scripts/hosts.sh      after lib.sh
#   isolate "$0" "$@"            first: runs the script again, cut off from the real network
#   make_hosts 4                 h1 to h4, with eth0 at 10.77.0.N and fd77::N
#   mpiexec --rsh "$RSH" -hosts h1,h2 ...
#
# The script itself runs on the host `head`, 10.77.0.254, whose bridge joins the others.
# When it ends, every process, namespace and mount that it made ends with it.

HOSTS=()
CLUSTER=/run/cluster
# Like ssh: `$RSH HOST WORD...` joins the words, and gives them to a shell on that host, in a bare
# environment.
RSH=$CLUSTER/rsh

# isolate SCRIPT ARGUMENT...: SCRIPT is an absolute path, or one from the checkout's root.
isolate() {
    [[ ${CLUSTER_ISOLATED:-} ]] && return 0
    need_packages iproute2 nftables ethtool
    local unshare=(unshare --net --mount --uts --pid --fork --kill-child --mount-proc)
    if ! "${unshare[@]}" true 2>/dev/null; then
        echo "skipped: hosts made of namespaces need root" >&2
        [[ ${CI:-} != true ]]
        exit
    fi
    CLUSTER_ISOLATED=1 exec "${unshare[@]}" "$@"
}

# on_host HOST COMMAND...
on_host() {
    nsenter "--net=/run/netns/$1" "--uts=$CLUSTER/$1" "${@:2}"
}

make_hosts() {
    [[ ${CLUSTER_ISOLATED:-} ]] || { echo "make_hosts: call isolate first" >&2; exit 2; }
    mount -t tmpfs cluster /run
    mkdir "$CLUSTER"
    hostname head
    printf '127.0.0.1 localhost\n10.77.0.254 head\n' >"$CLUSTER/hosts"
    mount --bind "$CLUSTER/hosts" /etc/hosts
    cat >"$RSH" <<END
#!/bin/sh
host=\$1
shift
[ -e "$CLUSTER/\$host" ] || { echo "rsh: there is no host \$host" >&2; exit 255; }
cd && exec nsenter "--net=/run/netns/\$host" "--uts=$CLUSTER/\$host" env -i "HOME=\$HOME" PATH=/usr/bin:/bin sh -c "\$*"
END
    chmod +x "$RSH"
    ip -batch - <<END
link set lo up
link add switch type bridge
address add 10.77.0.254/24 dev switch
link set switch up
END
    local n host links='' makers=()
    for ((n = 1; n <= $1; n++)); do
        HOSTS+=("h$n")
        echo "10.77.0.$n h$n" >>"$CLUSTER/hosts"
        links+="netns add h$n
            link add to-h$n master switch up type veth peer name eth0 address $(link_address "$n") netns h$n
"
    done
    ip -batch - <<<"$links"
    # Most of this is waiting for the kernel, so the hosts are made side by side.
    for host in "${HOSTS[@]}"; do
        configure_host "$host" &
        makers+=($!)
    done
    for n in "${makers[@]}"; do wait "$n"; done
    # The kernel tells of a new link up to a second late.
    until [[ $(bridge link show | grep -c forwarding) == "$1" ]]; do sleep 0.05; done
    for host in "${HOSTS[@]}"; do
        until [[ $(on_host "$host" ip link show eth0) == *"state UP"* ]]; do sleep 0.05; done
    done
}

# link_address N: the Ethernet address of hN.
link_address() {
    printf '02:77:00:00:00:%02x' "$1"
}

configure_host() {
    touch "$CLUSTER/$1"
    unshare "--uts=$CLUSTER/$1" hostname "$1"
    on_host "$1" ip -batch - <<END
link set lo up
address add 10.77.0.${1#h}/24 dev eth0
address add fd77::${1#h}/64 dev eth0 nodad
link set eth0 up
END
}

# filter HOST [RULE...]: replaces the nftables rules for what arrives at a host.
filter() {
    on_host "$1" nft -f - <<END
flush ruleset
table inet test {
    chain arrivals {
        type filter hook prerouting priority -500
        $(printf '%s\n' "${@:2}")
    }
}
END
}

# set_loss PERCENT: drops that much of the UDP and TCP between hosts, but nothing from `head`.
set_loss() {
    local host
    for host in "${HOSTS[@]}"; do
        filter "$host" "ip saddr 10.77.0.254 accept" \
            "iifname eth0 meta l4proto { udp, tcp } numgen random mod 100 < $1 counter drop"
    done
}

# dropped: how many packets the counting rules of all hosts have matched.
dropped() {
    local host
    for host in "${HOSTS[@]}"; do on_host "$host" nft list ruleset; done |
        sed -n 's/.*counter packets \([0-9]*\).*/\1/p' | awk '{ sum += $1 } END { print sum + 0 }'
}

# set_offloads on|off: with them on, a GSO batch crosses veth, and is dropped, as one packet.
set_offloads() {
    local host
    for host in "${HOSTS[@]}"; do
        on_host "$host" ethtool -K eth0 tso "$1" gso "$1" tx-udp-segmentation "$1" >/dev/null
    done
}
