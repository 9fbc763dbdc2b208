#!/usr/bin/env bash
# OpenMP's ordered and dependence waits, several runtimes in one process, and other OMPT tools.
# shellcheck source=tests/recorder/checks.sh
source "$(dirname "$0")/checks.sh"

compile_with_gcc_openmp() { gcc -fopenmp "$@"; }
gcc -O2 -fPIC -c "$programs/libomp_shims.c" -o shims.o
compile_with_libomp_shims() { compile_with_clang_openmp "$@" shims.o; }

echo "every function of libgomp is wrapped, or listed with the reason why not"
list_functions() { nm -D --defined-only "$1" | awk '$2 == "T" { sub(/@.*/, "", $3); print $3 }' | sort -u; }
list_functions "$(gcc -print-file-name=libgomp.so.1)" >exported
list_functions "$build/lib/kappa/libkappa-record.so" >wrapped
comm -23 exported wrapped >unwrapped
awk '!/^#/ && NF > 1 { print $1 }' "$checkout/tests/recorder/unwrapped_libgomp.txt" >patterns
assert_status 1 grep -vxEf patterns unwrapped
assert_status 1 grep -xEf patterns wrapped
while read -r pattern; do assert_matches unwrapped "^($pattern)$"; done <patterns
comm -13 exported wrapped >own
assert_status 1 grep -E '^(GOMP|omp)_' own

# check_wait CONSTRUCT KIND: the run is unchanged, and loses about 200 ms because of update_value().
check_wait() {
  echo "$compiler: $1"
  assert_output_unchanged ./waits "$1"
  analyze_trace
  assert_no_anomalies
  assert_json report ".waits[\"$2\"].lost_s | . > 0.15 and . < 1"
  assert_json report 'any(.findings[].causes[]; .cost_s > 0.05 and (.call_path | index("update_value")))'
}
for compiler in compile_with_gcc_openmp compile_with_libomp_shims; do
  $compiler -O1 -g -w "$programs/openmp_waits.c" -o waits
  for construct in block doacross; do
    check_wait "$construct" omp-ordered
    assert_json report ".findings[0] | .rule == \"omp-ordered\" and .hints[0].id == \"shrink-ordered\" and
      .source.line == $(find_marked_line openmp_waits.c "$construct")"
  done
  for construct in skipped deep; do check_wait "$construct" omp-ordered; done
  for construct in taskwait undeferred detached; do check_wait "$construct" omp-taskwait; done
  if [[ $compiler == compile_with_gcc_openmp ]]; then
    check_wait split omp-implicit-barrier
    check_wait reduction omp-critical
    assert_json report '[.findings[] | select(.rule == "omp-critical").hints[].id] == ["shrink-combine"]'
  fi
done

echo "libgomp and libomp in one process"
compile_with_gcc_openmp -O2 -g -DPLUGIN -fPIC -shared "$programs/openmp_plugins.c" -o gnu.so
compile_with_libomp_shims -O2 -g -DPLUGIN -fPIC -shared "$programs/openmp_plugins.c" -o llvm.so
gcc -O2 "$programs/openmp_plugins.c" -o host
gcc -O2 -fopenmp -Wl,--no-as-needed "$programs/openmp_plugins.c" -o gnu_host
for command in "./host ./gnu.so ./llvm.so" "./host ./llvm.so ./gnu.so" "./host ./gnu.so +./llvm.so" \
  "./host +./gnu.so ./llvm.so" "./gnu_host ./llvm.so ./gnu.so"; do
  read -ra arguments <<<"$command"
  assert_output_unchanged "${arguments[@]}"
  [[ $(sort -u plain) == "2 4950" ]] || fail_test "$command gives a wrong result"
  assert_event_count 6 ^THREAD_TEAM_BEGIN
done

echo "another OMPT tool is started, and comes first"
compile_with_clang_openmp -DTOOL -fPIC -shared "$programs/ompt_tool.c" -o tool.so
compile_with_clang_openmp -DPROGRAM "$programs/ompt_tool.c" -o program
compile_with_clang_openmp -DPROGRAM -DTOOL "$programs/ompt_tool.c" -o program_with_tool
assert_openmp_not_observed() {
  analyze_trace
  assert_json report 'any(.notes[]; .kind == "not-observed" and (.message | contains("OpenMP")))'
}
OMP_TOOL_LIBRARIES=absent.so:./tool.so assert_output_unchanged ./program
assert_matches plain "the tool started"
assert_event_count 2 ^THREAD_TEAM_BEGIN
TOOL_ACCEPTS=1 OMP_TOOL_LIBRARIES=./tool.so assert_output_unchanged ./program
assert_matches plain "the tool saw a region"
assert_openmp_not_observed
TOOL_ACCEPTS=1 assert_output_unchanged ./program_with_tool
assert_openmp_not_observed
OMP_TOOL=disabled assert_output_unchanged ./program
assert_openmp_not_observed
