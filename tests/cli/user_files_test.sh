#!/usr/bin/env bash
# No command loses a file of the user's: an input, an older trace, or a file beside one.
# shellcheck source=tests/support/setup.sh
source "$(dirname "$0")/../support/setup.sh"
export PATH=$build/bin:$PATH
programs=$checkout/tests/cli/programs

# assert_protected FILE COMMAND...: COMMAND refuses to write to FILE, and to any link to it.
assert_protected() {
  local output
  cp "$1" original
  ln -sf "$1" symbolic.prv
  ln -f "$1" hard.prv
  for output in "$1" symbolic.prv hard.prv; do
    assert_rejected 'refusing to overwrite' kappa "$2" -o "$output" "${@:3}"
    cmp "$1" original || fail_test "$1 was changed through $output"
  done
  rm symbolic.prv hard.prv
}

echo "no -o overwrites an input"
cp -r "$checkout/case-studies/demo" trace
mkdir src rules
mv trace/climate.c src
printf '[[rule]]\nid = "mine"\nrefines = "late-sender"\ntitle = "Mine"\n' >rules/mine.toml
printf '[[accept]]\nrule = "late-sender"\n' >accept.toml
assert_status 0 kappa analyze trace --format json -o saved.json
assert_protected trace/traces.otf2 analyze trace
assert_protected trace/traces.def export trace --format perfetto
assert_protected trace/traces/1.evt scaling saved.json trace
assert_protected src/climate.c fix trace --source src
assert_protected rules/mine.toml analyze trace --rules rules
assert_protected accept.toml analyze trace --accept accept.toml
assert_protected saved.json diff trace saved.json
ln -s trace/traces.def run.pcf
assert_rejected 'run\.pcf' kappa export trace --format paraver -o run.prv
echo '#include "table.txt"' >src/other.c
echo '1, 2' >src/table.txt
assert_rejected 'a source file' kappa analyze trace --source src -o src/table.txt
rm src/other.c
assert_status 0 kappa analyze trace --format json -o saved.json # an earlier result is no input

echo "deeply nested TOML"
parts=$(printf 'a.%.0s' {1..100000})a
for text in "[$parts]" "$parts = 1" "x = {$parts = 1}" "x = $(printf '[%.0s' {1..100})"; do
  echo "$text" >deep.toml
  assert_rejected 'deep\.toml:1: .*nested' kappa analyze trace --accept deep.toml
  assert_rejected 'deep\.toml:1: .*nested' kappa rules --rules deep.toml
done
printf '# %s\n[[accept]]\nrule = "late-sender"\nreason = """\\" %s"""\n' "$parts" "$parts" >dots.toml
assert_status 0 kappa analyze trace --accept dots.toml --format json

if [[ -e $build/lib/kappa/libkappa-clang.so ]]; then
  echo "--apply keeps the owner and hard links, and changes nothing if a write fails"
  cp src/climate.c unpatched
  ln src/climate.c alias
  ((EUID != 0)) || chown 1234:4321 src/climate.c
  identity=$(stat -c '%i %u %g %a %h' src/climate.c)
  prlimit --fsize="$(($(stat -c %s unpatched) + 1))" kappa fix trace --source src --apply 2>&1 | cat >err || true
  assert_matches err 'Nothing was changed'
  assert_status 0 cmp unpatched src/climate.c
  assert_status 0 kappa fix trace --source src --apply
  assert_matches alias 'MPI_I[sr]'
  [[ $(stat -c '%i %u %g %a %h' src/climate.c) == "$identity" ]] || fail_test "the file was replaced"
fi

[[ -e $build/lib/kappa/libkappa-record.so ]] || exit 0
gcc -g -fopenmp "$programs/team.c" -o team
wait_until_started() { until rm started 2>/dev/null; do sleep 0.05; done; }

echo "nor does the report of kappa run overwrite the program or its input"
echo data >input.dat
assert_protected team run -- ./team
assert_protected input.dat run -- ./team --input=input.dat
assert_protected input.dat run -- sh -c 'cat input.dat; ./team'
[[ ! -e kappa-trace ]] || fail_test "the command ran"
assert_status 2 kappa run --trace own_result -o result.dat -- sh -c 'echo data >result.dat; ./team'
assert_matches result.dat '^data$'

echo "it replaces an empty file, and an earlier report of any format"
: >report.out
for format in text json annotated csv sarif html text; do
  assert_status 0 kappa run --trace rerun --force --format $format -o report.out -- ./team
done

echo "--force keeps the old trace until there is a new one"
assert_status 0 kappa record -o old -- ./team
cp -r old copy
assert_status 127 kappa record -o old --force -- ./typo
assert_matches err 'earlier run'
assert_status 1 kappa record -o old --force -- false
assert_status 2 kappa record -o old --force -- sh -c 'exit 0'
assert_status 0 diff -r old copy

echo "a forced recording that is killed still replaces it, and its records survive a typo"
timeout -s KILL 60 kappa record -o old --force -- ./team hold &
group=$!
wait_until_started
assert_status 0 cmp old/traces.otf2 copy/traces.otf2
kill -KILL -- "-$group"
wait "$group" || true
flock old/kappa-records/0.settings true # until the killed kappa has exited too
assert_status 127 kappa record -o old --force -- ./typo
assert_status 0 kappa analyze old
assert_matches out 'The trace is incomplete'
[[ $(ls -A old) == "$(ls -A copy)" ]] || fail_test "files are left over: $(ls -A old)"

echo "--force deletes only what a trace owns"
mkdir -p own/traces other empty
for name in exports.def notes.txt 2024.def; do echo mine >"own/traces/$name"; done
cp copy/traces/0.evt own/traces/77.evt
assert_status 0 kappa record -o own --force -- ./team
assert_status 0 kappa analyze own --max-lost 100
[[ $(cat own/traces/{exports.def,notes.txt,2024.def}) == $'mine\nmine\nmine' ]] || fail_test "a file is lost"
[[ ! -e own/traces/77.evt ]] || fail_test "an old event file is left"
echo mine >other/traces.def
assert_rejected 'not a part of a trace' kappa record -o other --force -- ./team
assert_status 127 kappa record -o empty -- ./typo
[[ -d empty ]] || fail_test "the user's directory is gone"

echo "--force replaces the old trace's jobs, and keeps the user's files and traces beside them"
assert_status 0 kappa record -o script/job-3 -- ./team
cp -r script/job-3 user_trace
assert_status 0 kappa record -o script -- sh -c './team; ./team; ./team; ./team'
echo mine >script/job-4/notes.txt
cp script/job-2/traces.otf2 old_anchor
assert_status 127 kappa record -o script --force -- ./typo
assert_status 0 cmp old_anchor script/job-2/traces.otf2
assert_status 0 kappa record -o script --force -- sh -c './team; ./team'
assert_status 1 cmp old_anchor script/job-2/traces.otf2
[[ $(echo script/job-* script/job-4/*) == 'script/job-2 script/job-3 script/job-4 script/job-4/notes.txt' ]] ||
  fail_test "unexpected files: $(ls script script/job-4)"
assert_status 0 kappa record -o script --force -- ./team
[[ ! -e script/job-2 ]] || fail_test "a stale job is left"
assert_status 0 diff -r user_trace script/job-3

echo "recordings that start together never share a directory"
recorders=()
for _ in 1 2 3 4; do
  kappa record -- ./team 2>/dev/null &
  recorders+=($!)
done
for recorder in "${recorders[@]}"; do wait "$recorder" || fail_test "a recording failed"; done
for directory in kappa-trace kappa-trace-{2,3,4}; do
  assert_status 0 kappa analyze "$directory"
  assert_matches out '1 rank, 2 threads'
done
kappa record -o contested --force -- ./team hold 2>first &
kappa record -o contested --force -- ./team hold 2>second &
wait -n || true
touch stop
wait
cat first second >err
assert_matches err 'another run is being recorded'
assert_matches err 'the trace is contested'

echo "an installation whose path has a colon"
mkdir a:b
cp -r "$build"/{lib,share} a:b
install -D "$build/bin/kappa" a:b/bin/kappa
assert_status 0 a:b/bin/kappa record -o colon -- ./team
assert_rejected 'colon' a:b/bin/kappa record -o c:d -- ./team

echo "a monitor that starts after its recording has ended is silent"
assert_status 0 "$build/lib/kappa/kappa-monitor" removed.settings removed.registry
[[ ! -s out && ! -s err ]] || fail_test "kappa-monitor printed: $(cat out err)"

can_record_mpi || exit 0
echo "nor do two jobs that run kappa record inside their launchers"
mpicc -g "$programs/barriers.c" -o barriers
mkdir jobs
for job in 1 2; do
  mkdir "session-$job"
  (cd jobs && TMPDIR=$scratch/session-$job timeout 120 mpirun -np 2 ../a:b/bin/kappa record -- ../barriers 0 5) &
done
wait
for directory in jobs/kappa-trace jobs/kappa-trace-2; do
  assert_status 0 kappa analyze "$directory" --max-lost 100
  assert_matches out '2 ranks'
done

[[ -e $build/lib/kappa/libkappa-mpich.so ]] || exit 0
echo "nor do two equal MPICH jobs, whose ranks start in turn"
mpicc.mpich -g "$programs/barriers.c" -o mpich_barriers
mkdir mpich_jobs
# Usage: start_rank POSITION_OF_RANK_0 POSITION_OF_RANK_1 PROGRAM. A rank starts once POSITION ranks have a directory.
cat >start_rank <<'END'
#!/bin/bash
position=$((PMI_RANK == 0 ? $1 : $2))
until (($(find . -name '*.claim' | wc -l) >= position)) || [[ -e kappa-trace/traces.otf2 ]]; do sleep 0.02; done
exec kappa record -- "../$3" 0 5
END
chmod +x start_rank
cp mpich_barriers second_program
export UCX_TLS=self,sm
(cd mpich_jobs && timeout 60 mpirun.mpich -n 2 ../start_rank 0 2 mpich_barriers) &
(cd mpich_jobs && timeout 60 mpirun.mpich -n 2 ../start_rank 3 1 second_program) &
wait
for directory in mpich_jobs/kappa-trace mpich_jobs/kappa-trace-2; do
  assert_status 0 kappa analyze "$directory" --max-lost 100 --format json -o job.json
  assert_status 0 jq -e '.trace.ranks == 2 and (.programs | length) == 0' job.json
done
