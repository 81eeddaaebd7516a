# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2154 # job_* come from the host
# For init: install tdma on the system disk, and boot that with its own systemd.

# show PATH: make a folder of the host's appear, read-only, at the same path.
show() {
	mkdir -p "/system$1"
	mount --bind "/host$1" "/system$1"
}

mkdir -p /system /dev
mount -t devtmpfs devtmpfs /dev
until [ -b /dev/vda ]; do sleep 0.1; done
mount -t ext4 /dev/vda /system
mount -t tmpfs -o mode=755 tmpfs /system/run
cp -r /vm /system/run/
cp /bin/busybox /system/run/vm/
show "$job_top"
show "$job_cache"
mkdir -p /system/usr/lib/modules /system/etc/modprobe.d
mount --bind "/host$job_kernel_dir/lib/modules" /system/usr/lib/modules

cp -R /installed/usr /system/
chroot /system ldconfig
# The module is not among the kernel's own. Without an alias, this is what modprobe finds.
cp "/host$TDMA_KO" /system/opt/tdma.ko
# Two units load it at once, and unlike modprobe, insmod fails for the second.
echo "install tdma insmod /opt/tdma.ko $TDMA_KO_PARAMS || test -d /sys/module/tdma" \
	>/system/etc/modprobe.d/tdma.conf
[ "$job_load" = 1 ] || ln -s /dev/null /system/etc/modules-load.d/tdma.conf

echo tdma-guest >/system/etc/hostname
echo "127.0.0.1 localhost tdma-guest" >/system/etc/hosts
mkdir -p /system/etc/systemd/system/multi-user.target.wants
ln -s ../guest-command.service /system/etc/systemd/system/multi-user.target.wants/
cat >/system/etc/systemd/system/guest-command.service <<END
[Unit]
After=multi-user.target
[Service]
ExecStart=/run/vm/busybox sh /run/vm/service.sh
END
# It would read from the console for ever.
ln -s /dev/null /system/etc/systemd/system/serial-getty@.service
# Debian 13 would mount a tmpfs there, and hide a tree that is under /tmp.
ln -s /dev/null /system/etc/systemd/system/tmp.mount
exec switch_root /system /sbin/init
