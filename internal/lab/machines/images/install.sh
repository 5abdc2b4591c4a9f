#!/bin/sh
# Runs in the Debian 13 tree: install ironic-python-agent, the tools that it calls, and a kernel.
set -eu
[ -e /ramdisk.tree ] || { echo "this would wreck any other system: run build.sh" >&2; exit 1; }
depends() { apt-cache depends "$1" | awk '$1 == "Depends:" { print $2 }'; }

# The agent's package depends on libguestfs, libvirt and benchmarks, and the kernel's on an
# initramfs builder. None is used, so these two are unpacked rather than installed. So is stress-ng,
# with the libraries through which it would bring in all of Mesa.
apt-get -qq update
depends ironic-python-agent | grep ^python3- | grep -Ev 'guestfs|libvirt|hardware' |
    xargs eatmydata apt-get -qq install --no-install-recommends \
    cpio dmidecode dosfstools e2fsprogs efibootmgr fdisk file gdisk grub-common \
    grub-efi-amd64-bin hdparm iproute2 kmod lshw mdadm mtools nvme-cli parted pciutils procps psmisc \
    qemu-utils smartmontools udev util-linux-extra xorriso xz-utils \
    libapparmor1 libbsd0 libdrm2 libipsec-mb2 libjpeg62-turbo libjudydebian1 libmpfr6 libsctp1 libwayland-server0
apt-get clean
cd /tmp
depends linux-image-cloud-amd64 | xargs apt-get -qq -o APT::Sandbox::User=root download ironic-python-agent \
    stress-ng libegl1 libgbm1 libgles2 libglvnd0
mkdir -p /usr/lib/modules
find /boot /usr/lib/modules -mindepth 1 -delete
for package in *.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C /
done
stress-ng --version
depmod "$(ls /usr/lib/modules)"
python3 -m compileall -q -x /tests/ /usr/lib/python3/dist-packages/ironic_python_agent

for command in poweroff reboot; do
    # Late, so that the agent can answer Ironic first.
    printf '#!/bin/sh\n(sleep 1; busybox %s -f) >/dev/null 2>&1 &\n' "$command" >"/usr/sbin/$command"
    chmod +x "/usr/sbin/$command"
done
ln -sf busybox /usr/bin/hexdump
