#!/usr/bin/env bash
# The recorder's unwinder against libunwind, at every instruction and every recorded call.
# shellcheck source=tests/recorder/checks.sh
source "$(dirname "$0")/checks.sh"

g++ -std=c++23 -O2 -I"$checkout" -c "$programs/unwind/compare.cpp" "$checkout/recorder/preload/frame_rule.cpp"
for compiler in g++ clang++-22; do
  for options in -O0 -O1 -O2 -O3 -Os "-O2 -fno-omit-frame-pointer -fstack-clash-protection"; do
    read -ra flags <<<"$options"
    $compiler "${flags[@]}" -c "$programs/unwind/frames.cpp"
    # The loader's lazy binding keeps its frame address in a register that the recorder does not follow.
    g++ frames.o compare.o frame_rule.o -lunwind -Wl,-z,now -o frames
    assert_status 0 env LD_BIND_NOW=1 ./frames
    echo "$compiler $options: $(cat out)"
  done
done

echo "a loop of tasks has one call path"
gcc -O2 -g -fopenmp "$programs/unwind/task_loop.c" -o task_loop
record_trace -- ./task_loop
assert_event_count 20000 ^THREAD_TASK_CREATE
(($(cat out) < 500000)) || fail_test "a thread's file has grown to $(cat out) bytes"
