#!/usr/bin/env bash
# A patch is proved for the code that the commands in compile_commands.json compile.
# shellcheck source=tests/source-mapper/patch_checks.sh
source "$(dirname "$0")/patch_checks.sh"

# write_commands COMMAND...: one entry for main.c with each COMMAND.
write_commands() {
  jq -n --arg directory "$PWD/src" \
    '[$ARGS.positional[] | {$directory, file: "main.c", command: "\(.) -c main.c"}]' \
    --args -- "$@" >src/compile_commands.json
}

write_limit 'defined CLAMP || defined __AVX2__ || defined __FAST_MATH__ || defined __CHAR_UNSIGNED__ ||\
  defined __OPTIMIZE__ || defined _OPENMP'
record_program src/main.c
rm app

echo '@inner.rsp' >src/flags.rsp
echo "'-D' CLAMP" >src/inner.rsp
echo '#define CLAMP' >src/forced.h
for flags in -DCLAMP '-D CLAMP' @flags.rsp -Wp,-DCLAMP '-Wp,-DCLAMP -UCLAMP' '-Xpreprocessor -DCLAMP' \
  '-include forced.h' -imacrosforced.h --define-macro=CLAMP -march=haswell -ffast-math -Ofast \
  -funsigned-char -O2 -fopenmp; do
  write_commands "ccache mpicc -g $flags"
  assert_blocked 'limit\(\)'
done

# Flags that choose outputs or optimisations change nothing, and write nothing.
write_commands 'env LC_ALL=C ccache mpicc -DCLAMP -UCLAMP -MD -MF main.d -Wp,-MD,other.d -save-temps \
  -fno-tree-pre -fipa-pta --param max-unroll-times=2 -fdump-tree-all -Wall -Werror -o main.o'
files_before=$(find . | sort)
assert_patched
[[ $(find . | sort) == "$files_before" ]] || fail_test "the analysis wrote a file"

for flag in -fsingle-precision-constant -fno-such-flag @missing.rsp -specs=other -fplugin=./plugin.so; do
  write_commands "mpicc $flag"
  assert_blocked "compiled with $flag"
done

write_commands mpicc 'mpicc -DCLAMP'
assert_blocked 'another compile command'
write_commands mpicc 'mpicc -DUNRELATED'
assert_patched

# An unknown wrapper may add flags, and is never run. Nor is a compiler among the sources.
for name in wrapper gcc; do
  printf '#!/bin/sh\ntouch "%s/was-run"\n' "$PWD" >"src/$name"
  chmod +x "src/$name"
done
write_limit 'defined CLAMP'
write_commands './wrapper mpicc'
assert_blocked 'with CLAMP'
assert_patched -U CLAMP
write_commands "'$PWD/src/gcc'"
assert_patched
[[ ! -e was-run ]] || fail_test "a program from compile_commands.json was run"

# The build's compiler decides the conditions on its own identity.
write_commands gcc
for condition in '!defined __clang__' '__GNUC__ >= 5'; do
  write_limit "$condition"
  assert_blocked "compiler takes"
done
write_limit 'defined __INTEL_COMPILER || __GNUC__ > 999'
assert_patched
write_commands 'mpicc -march=native'
write_limit 'defined __AVX512ER__'
assert_blocked 'condition at limit.h:2'

# The compiler must accept the patched file, with the build's warnings.
write_limit 0
write_commands 'mpicc -Werror=declaration-after-statement'
sed -i 's/^  if (rank == 0) {$/  if (rank == 0) { u[0] = 5;/' src/main.c
assert_blocked 'would not compile'
cp "$checkout/tests/source-mapper/programs/late_send.c" src/main.c

# The binary shows that these commands did not build it.
write_limit 'defined CLAMP'
record_program -DCLAMP src/main.c
write_commands mpicc
assert_blocked 'branch that the known flags skip'

# GCC rejects a schedule on this loop only after -fsyntax-only would stop. The binary names the compiler.
rm -r src/* trace
cp "$checkout/tests/source-mapper/programs/triangle_collapse.c" src
assert_status 0 gcc -g -O1 -fopenmp src/triangle_collapse.c -o app
assert_status 0 "$kappa" record -o trace -- ./app
assert_status 0 "$kappa" fix trace --source src --apply
assert_status 0 gcc -fopenmp src/triangle_collapse.c -o app
