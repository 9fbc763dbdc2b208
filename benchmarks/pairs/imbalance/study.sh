# shellcheck shell=bash disable=SC2034
program=imbalance.c hint=rebalance tiny_arguments=4 headers=(../work.h)

change() { sed -i 's/owner = .*/owner = block % 2;/' "$program"; }
