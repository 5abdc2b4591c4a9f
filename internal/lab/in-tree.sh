#!/bin/sh
# Run a command in a tree that debian-tree.sh built. Needs root.
#
#   in-tree.sh TREE DIRS COMMAND...
#
# DIRS are directories to show inside at the same path, parted by colons. It may be empty.
#
# The mounts live in a namespace of the command's own and go with it. Every step is an exec,
# so this script's pid is the command's.
set -eu
[ $# -gt 2 ] || { echo "usage: $0 TREE DIRS COMMAND..." >&2; exit 2; }
[ -x "$1/usr/bin/env" ] || { echo "$1 holds no Debian tree" >&2; exit 1; }
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
unset TMPDIR # it names a place outside the tree

# shellcheck disable=SC2016 # the inner shell expands these
exec unshare --mount --propagation private sh -euc '
tree=$1 dirs=$2
shift 2
mount --rbind /proc "$tree/proc"
mount --rbind /dev "$tree/dev"
# Mount points below /tmp are then made in memory, and leave nothing in the tree.
mount -t tmpfs -o mode=1777 tmp "$tree/tmp"
set -f
IFS=:
for dir in $dirs; do
    dir=$(cd "$dir" && pwd)
    mkdir -p "$tree$dir"
    mount --bind "$dir" "$tree$dir"
done
exec chroot "$tree" "$@"' in-tree "$@"
