// Expected: 10 reads and 3 writes, with and without _FORTIFY_SOURCE and _FILE_OFFSET_BITS=64.
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

int main(int argc, char **argv) {
  char block[4096];
  const size_t size = argc * 100;
  const struct iovec part = {block, size};
  FILE *input = fopen(argv[0], "r"), *output = fopen("copy", "w");
  long total = fread(block, 1, size, input);
  total += fread_unlocked(block, 1, size, input);
  total += read(fileno(input), block, size);
  total += pread(fileno(input), block, size, 0);
  total += pread64(fileno(input), block, size, 0);
  total += readv(fileno(input), &part, 1);
  total += preadv(fileno(input), &part, 1, 0);
  total += preadv64(fileno(input), &part, 1, 0);
  total += preadv2(fileno(input), &part, 1, 0, 0);
  total += preadv64v2(fileno(input), &part, 1, 0, 0);
  total += pwritev(fileno(output), &part, 1, 0);
  total += pwritev2(fileno(output), &part, 1, 0, 0);
  total += fwrite_unlocked(block, 1, size, output);
  printf("%ld\n", total);
}
