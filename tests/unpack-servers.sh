#!/bin/sh
# Usage: unpack-servers.sh FOLDER PACKAGE...
# Unpacks Debian's servers into FOLDER for tests and benchmarks. Installing them would start
# services, and replace the machine's own mail server.
set -eu
folder=$1
shift
mkdir -p "$folder"
cd "$folder"
for package in "$@"; do
    [ ! -e "$package.unpacked" ] || continue
    download="apt-get -qq -o APT::Sandbox::User=root download $package"
    $download || { apt-get update -qq && $download; }
    dpkg-deb -x "$package"_*.deb .
    rm "$package"_*.deb
    touch "$package.unpacked"
done
