# shellcheck shell=bash disable=SC2034,SC2154
program=sweep.c hint=smaller-blocks tiny_arguments='12 2'
if $tiny; then threads=2; fi

change() {
  local split=8
  if [[ $1 =~ into\ ([0-9]+)\ smaller ]]; then split=${BASH_REMATCH[1]}; fi
  sed -i "s/block_planes = 64;/block_planes = $(((63 + split) / split));/" "$program"
}
