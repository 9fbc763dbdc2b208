// Functions with each kind of stack frame. They run one instruction at a time under compare.cpp.
#include <alloca.h>

#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

extern "C" {
void begin_comparison();
int end_comparison();
void compare_plain_entry();
void compare_realigned_entry(long, long, long, long, long, long, long, long);
}

#define FUNCTION [[gnu::noinline]] static long
static volatile long sink;

static inline void use_memory(const void* address) { asm volatile("" : : "r"(address) : "memory"); }
[[gnu::always_inline]] static inline void call_entries() {
  compare_plain_entry();
  compare_realigned_entry(1, 2, 3, 4, 5, 6, 7, sink);
}

FUNCTION compute_leaf(long value) { return value * sink + 1; }

FUNCTION keep_registers(long a, long b, long c, long d, long e, long f) {
  if (sink == 77) return a;  // shrink-wrapped
  call_entries();
  return compute_leaf(a) + a * b + c * d + e * f + compute_leaf(f);
}

FUNCTION use_large_frame() {
  char block[70000];
  use_memory(block);
  return keep_registers(1, 2, 3, 4, 5, 6) + 1;
}

FUNCTION use_variable_frame(long size) {
  use_memory(alloca(size));
  call_entries();
  return use_large_frame() + 1;
}

FUNCTION realign_frame(long size) {
  alignas(64) char block[128];
  use_memory(block);
  call_entries();
  return use_variable_frame(size) + 1;
}

FUNCTION realign_variable_frame(long a, long b, long c, long d, long e, long f, long g, long size) {
  alignas(128) char block[128];
  use_memory(block);
  use_memory(alloca(size));
  call_entries();
  return realign_frame(size) + a + b + c + d + e + f + g;
}

FUNCTION sum_arguments(int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  long sum = 0;
  while (count-- > 0) sum += va_arg(arguments, long);
  va_end(arguments);
  return sum + realign_variable_frame(sink, sink, sink, sink, sink, sink, sum, sum);
}

FUNCTION call_in_tail_position(long value) { return sum_arguments(3, value, 2L, 3L); }

FUNCTION recurse(int depth) {
  if (__builtin_expect(depth == 0, 0)) return call_in_tail_position(sink + 40);
  const long result = recurse(depth - 1);
  use_memory(&result);
  return result;
}

FUNCTION use_libraries() {
  int values[] = {3, 1, 2};
  std::qsort(values, 3, sizeof(int), [](const void* left, const void* right) {
    call_entries();
    return *static_cast<const int*>(left) - *static_cast<const int*>(right);
  });
  std::map<std::string, long> counts;
  for (const int value : values) {
    char text[64];
    std::snprintf(text, sizeof text, "a string that is allocated: %g", value * 0.5);
    counts[text] += std::strlen(text);
  }
  return counts.begin()->second;
}

static void handle_signal(int) {
  begin_comparison();  // the kernel has cleared the trap flag
  sink = sink + recurse(1) * 0;
}

int main() {
  std::signal(SIGUSR1, handle_signal);
  begin_comparison();
  const long result = recurse(3) + use_libraries();
  use_memory(&result);
  std::raise(SIGUSR1);
  return end_comparison();
}
