/* For -finstrument-functions: one function is worth recording, and one is not. */
#include <setjmp.h>
#include <stdio.h>

#include "work.h"

static jmp_buf out;
static int tiny(int x) { return x * 3 + 1; }
static void step(void) { work(2); }
static void jumps(void) { longjmp(out, 1); }
static void catches(void) {
  if (!setjmp(out)) jumps();
}

int main(void) {
  unsigned total = 0;
  catches();
  for (int i = 0; i < 7; i++) step(); /* @step */
  for (int i = 0; i < 1000000; i++) total += tiny(i);
  printf("%u\n", total);
  return 0;
}
