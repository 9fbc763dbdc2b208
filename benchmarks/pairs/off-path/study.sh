# shellcheck shell=bash disable=SC2034
program=off_path.c hint=hoist-send tiny_arguments=4 headers=(../work.h)

# Swaps rank 0's count and its send.
change() { sed -i '/count_primes(limit/{h;d};/MPI_Send(&limit/G' "$program"; }
