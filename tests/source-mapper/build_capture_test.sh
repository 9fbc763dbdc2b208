#!/usr/bin/env bash
# --build takes the flags from a build that runs in a copy of the sources.
# shellcheck source=tests/source-mapper/patch_checks.sh
source "$(dirname "$0")/patch_checks.sh"

list_sources() { find src -printf '%p %s %T@\n' | sort; }

write_limit 'defined CLAMP'
record_program src/main.c
rm app
export TMPDIR=$PWD/temporary
mkdir temporary
assert_blocked 'with CLAMP'

# shellcheck disable=SC2016
printf 'app: main.o\n\tmpicc main.o -o app\nmain.o: main.c\n\t@mpicc $(FLAGS) -c main.c\nalways:\n\tmpicc main.c -o always\n' >src/Makefile
cat >src/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 4.4)
project(app C)
file(CONFIGURE OUTPUT settings.h CONTENT "#cmakedefine CLAMP\n")
add_executable(app main.c)
target_compile_options(app PRIVATE -include ${PROJECT_BINARY_DIR}/settings.h)
END
assert_status 0 make -C src app always
assert_status 0 env CC=mpicc cmake -S src -B src/build -G Ninja
assert_status 0 cmake --build src/build
sources_before=$(list_sources)

assert_patched --build make
assert_blocked 'limit\(\)' --build 'make FLAGS=-DCLAMP'
assert_patched --build 'make always'
assert_patched --build "rm main.o && make -C '$PWD/src'"
assert_patched --build "$(command -v gcc) $(mpicc --showme:compile) -c main.c"
assert_blocked 'limit\(\)' --build 'echo -DCLAMP >flags.rsp && mpicc @flags.rsp main.c -o new'
assert_patched --build 'mpicc src/main.c -o app'
assert_patched --build 'cmake --build build'
assert_blocked 'limit\(\)' --build 'CC=mpicc cmake -B fresh -G Ninja -DCLAMP=ON && cmake --build fresh'

assert_rejected 'failed with status 1.*no_such_file' "$kappa" fix trace --source src --build 'mpicc no_such_file.c'
assert_rejected 'compiled no C or C\+\+ file' "$kappa" fix trace --source src --build true
assert_rejected 'Give one of them' "$kappa" fix trace --source src --build make -p src/build
[[ $(list_sources) == "$sources_before" && ! -e app ]] || fail_test "--build changed the user's files"
[[ -z $(ls temporary) ]] || fail_test "--build left temporary files"

# `kappa run` also builds the program that it runs.
assert_status 0 "$kappa" run --source src --build 'mpicc -g src/main.c -o app' --format json -- mpirun -np 2 ./app
jq -e 'any(.findings[].hints[]; .patch != null)' out >/dev/null || fail_test "expected a patch"
