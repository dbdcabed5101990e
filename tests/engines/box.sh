#!/bin/bash
# A throw-away machine for an engine: its own root, and its own network, mount, pid, ipc, uts and cgroup
# namespaces. Its network leads nowhere. It needs root and cgroup v1.
#
#   box.sh run FOLDER ROOT           Start it, print its pid, and keep it until stdin closes.
#   box.sh in FOLDER COMMAND...      Run a command in it.
#   box.sh beside FOLDER COMMAND...  Run one of this machine's programs, with the box's network and /run.
#
# FOLDER/shared is at the same path inside, and FOLDER/run is its /run.
set -euo pipefail
verb=$1 box=$2
shift 2

groups() { for hierarchy in /sys/fs/cgroup/*/; do echo "${hierarchy}shepdog-box-${box##*/}"; done; }
join() { for group in $(groups); do echo $$ > "$group/cgroup.procs"; done; }

take_down() {
    # Ending process 1 ends all that is in the box, and its mounts and interfaces go with it.
    if [ -s "$box/pid" ]; then kill -9 "$(cat "$box/pid")" 2>/dev/null || true; fi
    for group in $(groups); do
        for _ in $(seq 100); do
            [ -d "$group" ] || break
            find "$group" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.2
        done
    done
    rm -rf --one-file-system "$box"
}

lay_out() {
    local root=$box/root
    # What the box writes is kept in memory: an engine syncs often, and this also goes with the box at once.
    mount -t tmpfs -o mode=755 memory "$box/memory"
    mkdir "$box"/memory/{upper,work,storage}
    mount -t overlay box -o "lowerdir=$1,upperdir=$box/memory/upper,workdir=$box/memory/work" "$root"
    mkdir -p "$root$box/shared"
    mount --bind "$box/shared" "$root$box/shared"
    mount --bind "$box/run" "$root/run"
    # overlayfs cannot lie on overlayfs, so the engine's storage has a mount of its own.
    mount --bind "$box/memory/storage" "$root/var/lib"
    mount -t proc proc "$root/proc"
    mount -t sysfs sys "$root/sys"

    mount -t tmpfs -o mode=755 dev "$root/dev"
    mkdir "$root"/dev/{pts,shm,net}
    for device in "null 1 3" "zero 1 5" "full 1 7" "random 1 8" "urandom 1 9" "tty 5 0" "net/tun 10 200"; do
        mknod -m 666 "$root/dev/${device%% *}" c ${device#* }
    done
    for link in fd=/proc/self/fd ptmx=pts/ptmx stdin=fd/0 stdout=fd/1 stderr=fd/2; do
        ln -s "${link#*=}" "$root/dev/${link%=*}"
    done
    mount -t devpts -o newinstance,ptmxmode=666 pts "$root/dev/pts"
    mount -t tmpfs shm "$root/dev/shm"

    mount -t tmpfs -o mode=755 cgroup "$root/sys/fs/cgroup"
    grep -E '^\S+ /sys/fs/cgroup/\S+ cgroup2? ' /proc/mounts | while read -r _ at type options _; do
        mkdir "$root$at"
        mount -t "$type" -o "$options" cgroup "$root$at"
    done
    # These settings are the whole machine's. A rootless engine needs /proc uncovered, and cannot write them.
    if [ -z "${ROOTLESS:-}" ]; then
        for part in vm kernel fs; do mount --bind -o ro "$root/proc/sys/$part" "$root/proc/sys/$part"; done
    fi

    hostname box
    echo "127.0.0.1 localhost box" > "$root/etc/hosts"
    echo "nameserver 127.0.0.1" > "$root/etc/resolv.conf"
    tr -d - < /proc/sys/kernel/random/uuid > "$root/etc/machine-id"
    cd "$root"
    mkdir old
    pivot_root . old
    hash -r
    export PATH=/usr/sbin:/usr/bin
    umount -l /old
    mount --make-rshared /
}

case $verb in
run)
    trap take_down EXIT
    # Ctrl-C is for the tests, which then close stdin.
    trap '' INT
    mkdir "$box"/{memory,root,run,shared}
    for group in $(groups); do
        mkdir "$group"
        for file in "$group"/cpuset.{cpus,mems}; do
            if [ -f "$file" ]; then cat "$group/../${file##*/}" > "$file"; fi
        done
    done
    "$0" _enter "$box" "$1" 2>>"$box/log" &
    exec >&-
    cat >/dev/null
    ;;
_enter)
    join
    exec unshare --net --mount --pid --ipc --uts --cgroup --fork --kill-child "$0" _init "$box" "$1"
    ;;
_init)
    # /proc is still the machine's.
    read -r pid _ < /proc/self/stat
    echo "$pid" > "$box/pid"
    lay_out "$1"
    # Rootless Podman needs a default route to copy. Both ends of this link are here, and no one answers.
    ip -batch - <<LINKS
link set lo up
address add 10.99.1.1/32 dev lo
link add eth0 type veth peer name end0
link set eth0 up
link set end0 up
address add 10.99.0.2/24 dev eth0
route add default via 10.99.0.1
LINKS
    echo "$pid"
    exec catatonit -P >/dev/null
    ;;
in)
    join
    exec nsenter -t "$(cat "$box/pid")" -m -n -p -i -u -C env -i HOME=/root PATH=/usr/sbin:/usr/bin "$@"
    ;;
beside)
    # With the box's /run, the machine's own engine is out of sight.
    exec nsenter -t "$(cat "$box/pid")" -n unshare -m sh -c 'mount --bind "$0" /run && exec "$@"' "$box/run" "$@"
    ;;
esac
