#!/bin/sh
# Downloads one of Debian's cloud kernels and unpacks it into FOLDER: vmlinuz, and headers/ to build
# modules against. Installing the packages would put a kernel in the user's /boot.
set -eu

case "$#:${1-}" in
2:6.1) flavour=cloud-amd64 ;;
2:6.12) flavour=6.12-cloud-amd64 ;;
*)
    echo "usage: $0 6.1|6.12 FOLDER" >&2
    exit 2
    ;;
esac

# dependencies PACKAGE PATTERN: the names of what PACKAGE depends on, if they match PATTERN.
dependencies() {
    apt-cache depends "$1" | sed -n 's/^ *Depends: //p' | grep -E "$2" || {
        echo "$0: apt knows no package $1; on Debian 12, run apt-get update" >&2
        exit 1
    }
}

mkdir -p "$2"
cd "$2"
folder=$PWD
exec 9>lock
flock 9
[ ! -e vmlinuz ] || exit 0

headers=$(dependencies "linux-headers-$flavour" '^linux-headers-')
support=$(dependencies "$headers" '^linux-(headers|kbuild)-')
release=${headers#linux-headers-}

rm -rf root packages
mkdir packages
cd packages
# shellcheck disable=SC2086 # $support is a list
apt-get -qq -o APT::Sandbox::User="$(id -un)" download "linux-image-$release" "$headers" $support
for package in *.deb; do
    dpkg-deb -x "$package" ../root
done
cd ..

# The headers name their common part by its installed path.
sed -i "s| /usr/src/| $folder/root/usr/src/|" "root/usr/src/$headers/Makefile"
ln -sfn "root/usr/src/$headers" headers
mv "root/boot/vmlinuz-$release" vmlinuz
rm -rf packages
