#!/usr/bin/env bash
# Fuzzes one parser. Needs a nightly toolchain and `cargo install cargo-fuzz --locked`.
# An input that fails is left in fuzz/artifacts; what was learnt stays in fuzz/corpus for the next run.
set -euo pipefail
cd "$(dirname "$0")"

# The size in MiB that no single allocation may reach.
case "${1:-}" in
block) limit=1 ;;                           # The parser allocates nothing.
codec_decode | codec_round_trip) limit=9 ;; # Four times the largest block.
frame) limit=5 ;;                           # A payload is at most 4 MiB.
segment) limit=1 ;;                         # A small multiple of the input.
*) limit= ;;
esac
if [[ -z $limit || ! ${2:-} =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: $0 block|codec_decode|codec_round_trip|frame|segment SECONDS" >&2
  exit 2
fi

exec cargo +nightly fuzz run --fuzz-dir . --debug-assertions --codegen-units 16 "$1" -- \
  -max_total_time="$2" -malloc_limit_mb="$limit" -max_len=8192 -timeout=10 -print_final_stats=1
