#!/bin/sh
# Starts the daemon with the starter model, streams the samples to it over TCP, and stops it.
set -eu

build=${1:-build}
samples=$(dirname "$0")/../../conf/samples.jsonl
scratch=$(mktemp -d)

"$build/gramsiftd" --serve 0 --explain 2 --control "$scratch/control" 2>"$scratch/log" &
daemon=$!
trap 'kill "$daemon" 2>/dev/null && wait "$daemon"; rm -rf "$scratch"' EXIT

until grep -qs ready "$scratch/log"; do
    kill -0 "$daemon" 2>/dev/null || { cat "$scratch/log" >&2 && exit 1; }
    sleep 0.1
done
address=$(sed -n 's/.*serve on //p' "$scratch/log")

echo
echo "gramsiftd is serving on $address. The samples are model-written."
echo
echo "\$ gramsift send $address conf/samples.jsonl"
"$build/gramsift" send "$address" "$samples"
echo
echo "\$ gramsift ctl -s $scratch/control summary"
"$build/gramsift" ctl -s "$scratch/control" summary
echo
echo "Next, train a model of your own: $build/gramsift train --help"
