#!/bin/sh
# Runs in the Debian 13 tree: write the ramdisk, its bootloader and the guest images to $1.
set -eu
here=$(dirname "$0")
out=$1
kernel=$(ls /usr/lib/modules)
cd /tmp

# initramfs DIR INIT MODULE...: busybox, and the modules unpacked and numbered in loading order.
initramfs() {
    root=$1 init=$2
    shift 2
    mkdir -p "$root/bin" "$root/modules" "$root/dev" "$root/mnt"
    cp /usr/bin/busybox "$root/bin/"
    for applet in $(busybox --list | grep -vx busybox); do ln -s busybox "$root/bin/$applet"; done
    install "$init" "$root/init"
    number=10
    for module in $(modprobe -S "$kernel" -a --show-depends "$@" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }'); do
        number=$((number + 1))
        xzcat "$module" >"$root/modules/$number-$(basename "$module" .xz)"
    done
    (cd "$root" && find . | cpio --quiet -o -H newc)
}

# esp FILE MEGABYTES COMMANDS: a FAT image whose bootloader runs the commands.
esp() {
    printf '%s\n' "$3" >early.cfg
    grub-mkimage -O x86_64-efi -p /EFI/BOOT -c early.cfg -o BOOTX64.EFI \
        boot configfile fat iso9660 linux normal part_gpt search
    rm -f "$1"
    mkfs.vfat -C "$1" $(($2 * 1024)) >/dev/null
    mmd -i "$1" ::EFI ::EFI/BOOT
    mcopy -i "$1" BOOTX64.EFI ::EFI/BOOT/
}

# With sd_mod loaded first, disks are named in the order in which they are found, and not by a race.
set -- sd_mod virtio_scsi isofs vfat nls_cp437 nls_ascii nls_utf8 button evdev
initramfs ramdisk "$here/ramdisk-init" "$@" sr_mod sg virtio_net squashfs overlay efivarfs raid1 >"$out/ramdisk.initrd"
cp "/boot/vmlinuz-$kernel" "$out/ramdisk.kernel"
# Only Ironic's ISO has a file called /initrd.
esp "$out/esp.img" 2 'search --file --set=root /initrd
configfile /EFI/BOOT/grub.cfg'

boot_guest() {
    printf '%s\n' "linux /guest-kernel console=ttyS0 quiet mitigations=off no_timer_check nohpet tsc=reliable image=$1" \
        'initrd /guest-initrd' boot
}

initramfs guest "$here/guest-init" "$@" virtio_net >guest-initrd
for name in a b c; do
    esp guest.esp 24 "$(boot_guest $name)"
    mcopy -i guest.esp "/boot/vmlinuz-$kernel" ::guest-kernel
    mcopy -i guest.esp guest-initrd ::
    # The second partition holds the image's name, over and over. disk.go knows where it is.
    truncate -s 28M $name.raw
    sgdisk -n 1:1M:+24M -t 1:ef00 -n 2:25M:+1M -c 2:name $name.raw >/dev/null
    dd if=guest.esp of=$name.raw bs=1M seek=1 conv=notrunc status=none
    yes "lab-image-$name" | head -c 1M | dd of=$name.raw bs=1M seek=25 iflag=fullblock conv=notrunc status=none
done
mkdir live
cp "/boot/vmlinuz-$kernel" live/guest-kernel
cp guest-initrd live/
esp live/esp.img 2 "search --file --set=root /guest-kernel
$(boot_guest live)"
xorrisofs -quiet -R -e esp.img -no-emul-boot -o "$out/live.iso" live
cp a.raw b.raw "$out/"
qemu-img convert -O qcow2 c.raw "$out/c.qcow2"
cd "$out"
sha256sum a.raw b.raw c.qcow2 >SHA256SUMS
chmod a+r ./*
