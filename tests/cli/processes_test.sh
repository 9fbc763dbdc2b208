#!/usr/bin/env bash
# Pages and patches are the same from three processes as from one.
# shellcheck source=tests/support/setup.sh
source "$(dirname "$0")/../support/setup.sh"
kappa=$build/bin/kappa
three_ranks=(timeout 120 mpirun -np 3)
trace=$reference/blocked_sender_chain

assert_status 0 "$kappa" analyze "$trace" --format html -o serial.html
assert_status 0 "${three_ranks[@]}" "$kappa" analyze "$trace" --format html -o parallel.html
assert_status 0 cmp serial.html parallel.html

demo=$checkout/case-studies/demo
assert_status 0 "$kappa" fix "$demo" --source "$demo" -o serial.diff
assert_status 0 "${three_ranks[@]}" "$kappa" fix "$demo" --source "$demo"
assert_matches out 'MPI_I'
mv out parallel.diff
assert_status 0 cmp serial.diff parallel.diff

# query_viewer NAME LAUNCHER...: writes a server's responses to the file NAME.
query_viewer() {
  local address query server
  coproc viewer { exec "${@:2}" "$kappa" view "$trace" 2>err </dev/null; }
  server=$!
  read -r -t 100 address <&"${viewer[0]}" || fail_test "no address was printed"
  for query in 'window?rows=0,1,2,3' 'window?rows=3,1' 'window?rows=9' 'profile?'; do
    curl -sS --noproxy '*' --max-time 60 -w '\n%{http_code}\n' \
      "${address%%\?*}$query&begin=0&end=1e10&cells=500&lanes=3&${address#*\?}" >>"$1" || break
  done
  kill "$server"
  wait "$server" || true
}
query_viewer serial env
query_viewer parallel "${three_ranks[@]}"
assert_matches serial '"messages":\[[0-9]'
assert_matches serial '^400$'
assert_matches serial '"exclusive":'
assert_status 0 cmp serial parallel
