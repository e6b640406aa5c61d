#!/bin/sh
# Lays out the image's files, on Debian 12: rootfs.sh FOLDER. NVIDIA's libgdrapi
# package is added if it is beside this script.
set -eu
here=$(realpath "$(dirname "$0")")
mkdir -p "$1"
root=$(realpath "$1")
packages=$(mktemp -d)
trap 'rm -r "$packages"' EXIT
cd "$packages"

# glibc, then the Vulkan loader and what the driver's Vulkan library loads.
apt-get -qq -o APT::Sandbox::User=root download libc6 libc-bin libgcc-s1 \
	libvulkan1 libegl1 libglvnd0 libx11-6 libxext6 libxcb1 libxau6 libxdmcp6 libbsd0 libmd0
mkdir -p "$root/var/lib/dpkg/status.d" "$root/tmp"
for folder in bin sbin lib lib64; do
	mkdir -p "$root/usr/$folder"
	ln -s "usr/$folder" "$root/$folder"
done
for package in ./*.deb "$here"/libgdrapi*_"$(dpkg --print-architecture)"*.deb; do
	[ -e "$package" ] || continue
	dpkg-deb --fsys-tarfile "$package" | tar -x -C "$root" --keep-directory-symlink \
		--exclude=gconv --exclude=man --exclude=lintian --exclude='./usr/bin/*' --exclude='*.gz'
	# For vulnerability scanners.
	dpkg-deb --field "$package" >"$root/var/lib/dpkg/status.d/$(dpkg-deb --field "$package" Package)"
done

# The NVIDIA runtime chooses its library folder by debian_version.
cp -L /etc/debian_version /etc/os-release "$root/etc/"
printf '%s\n' root:x:0:0::/:/nonexistent nobody:x:65534:65534::/:/nonexistent >"$root/etc/passwd"
chmod 1777 "$root/tmp"
/sbin/ldconfig -r "$root"
"$here/../build.sh" "$root/usr/bin/gpu-datapath-exporter"
install -D -m 644 "$here/../../LICENSE" "$root/usr/share/doc/gpu-datapath-exporter/copyright"
