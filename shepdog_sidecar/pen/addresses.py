"""Addresses and ports inside the pen. The files in `iptables/` spell the same ones."""

# The dummy address of RFC 7600. Resolvers skip a family that has only loopback addresses.
PEN_V4 = "192.0.0.8"
PEN_V6 = "fd5e:9d06::8"
HOSTNAME = "shepdog-pen"
PROXY_PORT = 15301
DNS_PORT = 15353
NFLOG_GROUP = 1
# An abstract socket belongs to a network namespace, so no volume can hold a stale one.
LAUNCHER = "\0shepdog-launcher"
