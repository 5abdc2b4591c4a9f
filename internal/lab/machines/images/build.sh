#!/bin/sh
# Install QEMU, and build the agent's ramdisk and the guest images in DIR. It needs root, and does
# again only what an edit to these scripts has changed.
#
#   DIR/http/ramdisk.kernel, ramdisk.initrd, esp.img   what Ironic makes its boot ISO from
#   DIR/agent.squashfs                                 the root filesystem that this ramdisk mounts
#   DIR/http/a.raw, b.raw, c.qcow2, SHA256SUMS         whole-disk UEFI guests
#   DIR/http/live.iso                                  the same guest, as a live ISO
#   DIR/tree                                           Debian 13; only a rebuild needs it
set -eu
[ $# -eq 1 ] || { echo "usage: $0 DIR" >&2; exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1/http"
dir=$(cd "$1" && pwd)
tree=$dir/tree
export DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8 PATH=/usr/sbin:/usr/bin:/sbin:/bin
exec 9>"$dir/lock"
flock 9

set -- debootstrap e2fsprogs eatmydata fdisk iproute2 ovmf qemu-system-x86 squashfs-tools
if [ "$(dpkg-query -Wf '${db:Status-Status}\n' "$@" 2>&1 | sort -u)" != installed ]; then
    apt-get -qq update
    apt-get -qq -o DPkg::Lock::Timeout=600 install --no-install-recommends "$@"
fi

recipe=$(cat "$here"/* | sha256sum)
[ "$(cat "$dir/images.done" 2>/dev/null)" != "$recipe" ] || exit 0
echo "Building the ramdisk and the guests in $dir" >&2
rm -f "$dir/images.done"

inside() { sh "$here/../../in-tree.sh" "$tree" "$here:$dir/http" "$@"; }

if ! cmp -s "$here/install.sh" "$dir/installed"; then
    sh "$here/../../debian-tree.sh" trixie "$tree" busybox-static
    : >"$tree/ramdisk.tree"
    inside sh "$here/install.sh"
    cp "$here/install.sh" "$dir/installed"
fi
install "$here/agent-init" "$tree/usr/sbin/"

# The ramdisk reads this on demand, from a drive of its own. In the initrd, Ironic would copy it for
# every boot, and an emulated CPU would load it whole.
mksquashfs "$tree" "$dir/agent.squashfs" -noappend -quiet -no-progress -noI -noD -noF -no-fragments -no-xattrs -wildcards \
    -e 'boot/*' etc/apt etc/hosts etc/resolv.conf 'var/cache/*' var/lib/apt var/lib/dpkg 'var/tmp/*' \
    'usr/bin/grub-*' usr/lib/grub usr/lib/modules 'usr/lib/udev/hwdb.*' usr/lib/python3/dist-packages/grpc \
    usr/lib/python3/dist-packages/ironic_python_agent/tests usr/share/doc usr/share/grub usr/share/ieee-data \
    usr/share/locale usr/share/man usr/share/python-babel-localedata
inside sh "$here/pack.sh" "$dir/http"
echo "$recipe" >"$dir/images.done"
