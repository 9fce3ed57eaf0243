#!/bin/sh
# Checks, tunes and times this machine's OpenCL devices, and writes report.txt beside itself.
# Usage: ./gpu-check.sh [-m MODEL]... [INPUT]...
# It changes nothing outside its own folder.
set -u

here=$(cd "$(dirname "$0")" && pwd)
export GRAMSIFT_TUNING="$here/tuning.json"
rm -f "$GRAMSIFT_TUNING"
# The machine's own libraries suit its drivers best, so ours stand in only for those that it lacks.
mkdir -p "$here/used"
export LD_LIBRARY_PATH="$here/used${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
for _ in "$here"/lib/*; do
    ldd "$here/gramsift" | awk '/not found/ { print $1 }' | while read -r library; do
        ln -sf "../lib/$library" "$here/used/$library"
    done
done

# NVIDIA's driver is often installed without being registered.
if [ -z "${OCL_ICD_VENDORS:-}" ] && "$here/gramsift" devices 2>&1 | grep -q 'not registered'; then
    export OCL_ICD_VENDORS="$here/used/vendors"
    mkdir -p "$OCL_ICD_VENDORS"
    echo libnvidia-opencl.so.1 >"$OCL_ICD_VENDORS/nvidia.icd"
fi

step() {
    echo
    echo "\$ gramsift $*"
    "$here/gramsift" "$@" || echo "FAILED with status $?"
}

verdict_sum() {
    "$here/gramsift" classify "$@" <"$here/samples.jsonl" | sed 's/"timestamp":"[^"]*"//' | cksum
}

{
    "$here/gramsift" --version
    uname -sm
    grep -m 1 'model name' /proc/cpuinfo
    step devices
    step selftest
    step tune "$@"
    step bench throughput "$@"
    echo
    if [ "$(verdict_sum --engine opencl "$@")" = "$(verdict_sum --engine plain "$@")" ]; then
        echo "The devices' verdicts equal the plain kernel's."
    else
        echo "FAILED: the devices' verdicts differ from the plain kernel's."
    fi
} 2>&1 | tee "$here/report.txt"

echo "The report is in $here/report.txt"
! grep -q FAILED "$here/report.txt"
