#!/usr/bin/env bash
# Installs to a prefix and unpacks the Debian package, and uses both away from the checkout.
# shellcheck source=tests/support/setup.sh
source "$(dirname "$0")/../support/setup.sh"
cp -r "$checkout/case-studies/demo" demo

check_prefix() {
  assert_status 0 "$1/bin/kappa" analyze demo
  assert_matches out 'MPI_Recv'
  assert_status 0 "$1/bin/kappa" rules late-sender
  if can_record_mpi; then
    copy_short_demo
    assert_status 0 mpicc -g -O2 climate.c -o climate -lm
    assert_status 0 "$1/bin/kappa" run --trace "$(mktemp -ud trace.XXXX)" -- mpirun -np 2 ./climate
    assert_matches out 'climate\.c:35 +MPI_Recv'
    [[ ! -e $build/lib/kappa/libkappa-clang.so ]] || assert_matches out 'has a patch'
  fi
  if [[ -e $build/share/kappa/viewer.js ]]; then
    assert_status 0 "$1/bin/kappa" analyze demo --format html
    assert_matches out '^<!doctype html>'
    rm "$1/share/kappa/viewer.js"
  fi
  assert_rejected 'built without esbuild' "$1/bin/kappa" analyze demo --format html
  # Nothing that is installed may refer to the build directory.
  assert_status 1 grep -rlF "$build/" "$1"
}

assert_status 0 cmake --install "$build" --prefix "$scratch/first"
mv first 'moved prefix'
check_prefix 'moved prefix'

assert_status 0 env MANWIDTH=100 man --warnings -l 'moved prefix/share/man/man1/kappa.1'
assert_matches out 'kappa diff BEFORE AFTER'
assert_matches out '--max-lost'
assert_empty err

# shellcheck source=/dev/null
source 'moved prefix/share/bash-completion/completions/kappa'
# assert_completion EXPECTED WORD...: completing `kappa WORD...` gives EXPECTED.
assert_completion() {
  COMP_WORDS=(kappa "${@:2}")
  COMP_CWORD=$(($# - 1))
  _kappa || true
  [[ ${COMPREPLY[*]} == "$1" ]] || fail_test "'${*:2}' gives '${COMPREPLY[*]}'"
}
assert_completion analyze ana
assert_completion --max-slowdown diff a b --max
assert_completion sarif analyze trace --format s
assert_completion '' analyze tra

if command -v dpkg-shlibdeps >/dev/null; then
  assert_status 0 cpack --config "$build/CPackConfig.cmake" -B "$scratch/package"
  assert_status 0 dpkg-deb --field package/kappa_*.deb Depends
  assert_matches out 'libopen-trace-format2'
  assert_status 0 dpkg-deb --extract package/kappa_*.deb unpacked
  check_prefix unpacked/usr
fi
