#!/bin/sh
# Usage: make-root.sh IMAGE
# A Debian 12 disk image with systemd, ClickHouse and what the package depends on. Needs root and
# a mirror.
set -eu

image=$1
packages=systemd,systemd-sysv,dbus,procps,libbpf1,libcapstone4,libcurl4,libdebuginfod1,libdw1
packages=$packages,libelf1,libinih1,libncursesw6,libpfm4,libsqlite3-0,clickhouse-server

mkdir -p "$(dirname "$image")"
root=$(mktemp -d "$image.XXXXXX")
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
debootstrap --variant=minbase --include="$packages" bookworm "$root" >/dev/null
rm -f "$root"/var/cache/apt/archives/*.deb
mke2fs -q -t ext4 -d "$root" "$image.new" 2G
mv "$image.new" "$image"
