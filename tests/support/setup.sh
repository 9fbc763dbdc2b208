# shellcheck shell=bash disable=SC2034
# Sourced by each shell test, whose first argument is the build directory. Changes to an empty
# temporary directory, and defines the assertions and the MPI environment.
set -euo pipefail

build=$(realpath "$1")
checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
reference=$checkout/tests/reference/scorep
scratch=$(mktemp -d "${TMPDIR:-/tmp}/kappa test.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# shellcheck source=tests/support/assertions.sh
source "$checkout/tests/support/assertions.sh"
# shellcheck source=tests/support/mpi_environment.sh
source "$checkout/tests/support/mpi_environment.sh"

# Whether this build can record MPI programs.
can_record_mpi() { [[ -e $build/lib/kappa/libkappa-openmpi.so ]]; }

# Copies the demo's source to the current directory, with a tenth of its steps.
copy_short_demo() { sed 's/STEPS = 100/STEPS = 10/' "$checkout/case-studies/demo/climate.c" >climate.c; }
