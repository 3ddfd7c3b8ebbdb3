#!/bin/sh
# Makes hosts out of network namespaces, for hosts.h and hosts.py. Those first move into a network
# and mount namespace of their own, so no traffic gets out and nothing outlives them.
#
#   up COUNT                 hosts named host0, host1 and so on, with only loopback
#   network K MTU RATE...    a switch and a cable to each host. Host H gets ethK, with the address
#                            10.0.K.(H+1). The hosts take the rates in turn: Mb/s each way, or 0
#   cut H, mend H            nftables drops all that host H exchanges with the others, or stops
#   reset H                  a cut in which host H's firewall answers TCP with resets, both ways
#   run H COMMAND...         runs a shell command in host H, or in each if H is "all"
set -eu
PATH=$PATH:/usr/sbin:/sbin
if [ "${TUTTI_TEST_ISOLATED:-}" != 1 ]; then
  echo "hosts.sh runs only in the namespaces that hosts.h or hosts.py make" >&2
  exit 2
fi

hosts() { seq 0 $(($(cat /run/hosts) - 1)); }

up() {
  mount -t tmpfs none /run
  echo "$1" >/run/hosts
  for host in $(hosts); do
    ip netns add "host$host"
    ip -n "host$host" link set lo up
  done
}

network() {
  k=$1 mtu=$2
  shift 2
  ip link add "hub$k" up type bridge
  for host in $(hosts); do
    rate=$1 port=port$k-$host
    shift
    set -- "$@" "$rate"
    ip link add "$port" mtu "$mtu" master "hub$k" up type veth \
      peer name "eth$k" mtu "$mtu" netns "host$host"
    printf '%s\n' "address add 10.0.$k.$((host + 1))/24 dev eth$k" "link set eth$k up" |
      ip -n "host$host" -batch -
    [ "$rate" != 0 ] || continue
    tc qdisc add dev "$port" root tbf rate "${rate}mbit" burst 32kb limit 8mb
    tc -n "host$host" qdisc add dev "eth$k" root tbf rate "${rate}mbit" burst 32kb limit 8mb
  done
  # The kernel takes up to a second to report a new carrier, unless it is asked.
  for host in $(hosts); do
    until ip -n "host$host" link show "eth$k" | grep -q 'state UP' &&
      ip link show "port$k-$host" | grep -q 'state UP'; do
      sleep 0.01
    done
  done
}

cut() {
  ip netns exec "host$1" nft -f - <<'END'
table inet cut {
  chain input { type filter hook input priority 0; iifname != "lo" drop; }
  chain output { type filter hook output priority 0; oifname != "lo" drop; }
}
END
}

reset() {
  ip netns exec "host$1" nft -f - <<'END'
table inet cut {
  chain wall { tcp flags & rst == 0 reject with tcp reset; }
  chain input { type filter hook input priority 0; iifname != "lo" jump wall; }
  chain output { type filter hook output priority 0; oifname != "lo" jump wall; }
}
END
}

mend() { ip netns exec "host$1" nft delete table inet cut; }

run() {
  chosen=$1
  shift
  [ "$chosen" != all ] || chosen=$(hosts)
  for host in $chosen; do
    HOST=$host ip netns exec "host$host" sh -ec "$*"
  done
}

"$@"
