#!/bin/bash
# Three SSH hosts on a bridge with no route out. Run it in new network, mount and PID namespaces:
# its own is the laptop. $1 is a folder with the hosts' homes, seen by all of them as /mnt.
set -e
mount --bind "$1" /mnt
mount -t tmpfs none /var/tmp
mount -t tmpfs none /run
mkdir -m 755 /run/sshd
ip link set lo up
ip link add switch type bridge
ip address add 10.77.0.1/24 dev switch
ip link set switch up

start_host() {
  unshare --net --uts --pid --fork --mount-proc --kill-child bash -ec "
    hostname $1
    mount --bind /mnt/$1/passwd /etc/passwd
    mount -t tmpfs none /var/tmp
    mount -t tmpfs none /dev/shm
    touch /mnt/$1/started
    until ip link show eth0 > /dev/null 2>&1; do sleep 0.1; done
    ip link set lo up
    ip address add $2/24 dev eth0
    ip link set eth0 up
    /usr/sbin/sshd -D -f /mnt/sshd_config -E /mnt/$1/sshd.log &
    wait" &
  until [ -e "/mnt/$1/started" ]; do sleep 0.1; done
  ip link add "to-$1" type veth peer name eth0 netns $!
  ip link set "to-$1" master switch up
}

mount --bind /mnt/hosts /etc/hosts
mount --bind /mnt/laptop/passwd /etc/passwd
start_host head 10.77.0.10
start_host worker 10.77.0.11
start_host spare 10.77.0.12
touch /mnt/ready
wait
