#!/usr/bin/env bash
# Without compile commands, a patch is proved for every branch that the build may have compiled.
# shellcheck source=tests/source-mapper/patch_checks.sh
source "$(dirname "$0")/patch_checks.sh"

harmless='static void limit(double *u) { (void)u; }'
harmful='static void limit(double *u) { WRITES(u); }'

# write_header LINE...
write_header() { printf '%s\n' "$@" >src/limit.h; }

# append_conditionals COUNT STATEMENT: a function with COUNT unrelated conditionals.
append_conditionals() {
  echo 'int counter; void count(int); void report(void) {'
  for index in $(seq "$1"); do printf '#ifdef OPTION_%d\n%s\n#endif\n' "$index" "$2"; done
  echo '}'
} >>src/limit.h

write_limit 0
record_program src/main.c
rm app
assert_patched

for condition in 'defined CLAMP' CLAMP 'LEVEL > 2' 'LEVEL % 4 == 3' 'defined A && !defined B && defined C' \
  '!defined __clang__' 'defined __AVX2__' '!defined _OPENMP' '__has_include(<no_such_header.h>)'; do
  write_limit "$condition"
  assert_blocked 'cannot be proved with'
done
for condition in 'defined _WIN32' 'defined __cplusplus' '!defined EOF'; do
  write_limit "$condition"
  assert_patched
done

write_header '#ifdef CLAMP' "$harmful" '#else' "$harmless" '#endif'
assert_blocked 'with CLAMP \(tested at limit.h:1\) defined'
assert_blocked 'limit\(\)' -DCLAMP
assert_blocked 'with CLAMP' -D UNRELATED=2
assert_patched -U CLAMP
assert_rejected "expected a macro's name" "$kappa" analyze trace --source src -D =1

# Macros and types that a branch defines, and conditions on a default value.
write_header '#if MODE == 1' '#define STEP(u)' '#elif MODE == 2' '#define STEP(u) WRITES(u)' '#else' \
  '#define STEP(u)' '#endif' 'static void limit(double *u) { STEP(u); }'
assert_blocked 'cannot be proved with'
write_header '#ifndef SIZE' '#define SIZE 4' '#endif' '#define TWICE (2 * SIZE)' '#if TWICE > 100' \
  "$harmful" '#else' "$harmless" '#endif'
assert_blocked 'condition at limit.h:5'
assert_patched -D SIZE=4
write_header 'static void keep(double *u) {}' 'static void clamp(double *u) { WRITES(u); }' \
  '#ifndef limit' '#define limit keep' '#endif'
assert_blocked blocker
assert_patched -D limit=keep
write_header '#ifndef HOOK' '#define HOOK(u) (void)(u)' '#endif' 'static void limit(double *u) { HOOK(u); }'
assert_blocked blocker
write_header '#ifndef KERNEL' '#define KERNEL "kernel.h"' '#endif' '#include KERNEL'
echo "$harmless" >src/kernel.h
assert_blocked 'kernel.h is included through a macro'
assert_patched -D 'KERNEL="kernel.h"'

# A table of sizes is not enumerated, but the conditions that use a size are.
write_header '#if !defined WIDTH'
for index in $(seq 12); do printf '#ifdef SIZE_%d\n#define WIDTH %d\n#endif\n' "$index" "$index"; done >>src/limit.h
printf '%s\n' '#endif' '#if WIDTH == 7' "$harmful" '#else' "$harmless" '#endif' >>src/limit.h
assert_blocked 'cannot be proved with'
sed -i 's/WRITES(u)/(void)u/' src/limit.h
assert_patched

# Two branches that are harmful only together.
write_header 'static double own[3];' 'static void limit(double *u) {' 'double *target = own;' \
  '#ifdef IN_PLACE' 'target = u;' '#endif' '#ifdef CLAMP' 'WRITES(target);' '#endif' '}'
assert_blocked 'IN_PLACE.* and CLAMP'

# A branch that calls into a file which nothing else needs.
write_header 'void extra(double *u);' 'static void limit(double *u) {' '#ifdef EXTRA' 'extra(u);' '#endif' '}'
printf 'void extra(double *u) {\n#ifdef CLAMP\nu[0] = 1;\n#endif\n}\n' >src/extra.c
assert_blocked 'EXTRA.* and CLAMP|CLAMP.* and EXTRA'
assert_patched -U CLAMP
rm src/extra.c

# A configuration that cannot compile is no build, unless what it lacks may exist elsewhere.
write_header '#ifndef LIMIT_H' '#define LIMIT_H' '#ifdef OLD' '#error no longer supported' '#endif' \
  '#ifndef NO_SCALE' 'static int scale;' '#endif' 'static int *option = &scale;' "$harmless" '#endif'
assert_patched
write_header '#ifdef USE_LIBRARY' '#include <no_such_library.h>' '#endif' 'static void limit(double *u) {' \
  '(void)u;' '#ifdef USE_LIBRARY' 'library_scale(u, LIBRARY_FACTOR);' '#endif' '}'
assert_blocked 'does not parse with USE_LIBRARY'
record_program src/main.c
assert_patched
rm app

# Two headers of one name.
rm src/limit.h
mkdir src/fast src/safe
echo "$harmless" >src/fast/limit.h
echo "$harmful" >src/safe/limit.h
assert_blocked 'another header named limit.h'
assert_patched -I src/fast
rm -r src/fast src/safe

# Any number of conditionals may print. Others are bounded, unless the binary settles them.
write_header "$harmless"
append_conditionals 30 'if (counter > 1) fprintf(stderr, "%d\n", counter);'
assert_patched
write_header "$harmless"
append_conditionals 3 'counter++;'
assert_patched
write_header "$harmless"
append_conditionals 12 'counter += getpid();'
assert_blocked 'too many builds'
record_program -O2 -DOPTION_3 -DOPTION_7 src/main.c
assert_patched

# The line table shows which branch was built, while the source is as it was compiled.
write_header '#ifdef CLAMP' "$harmful" '#else' "$harmless" '#endif'
record_program -DCLAMP src/main.c
assert_blocked 'with CLAMP'
record_program src/main.c
assert_patched
touch -d tomorrow src/limit.h
assert_blocked 'with CLAMP'
