# shellcheck shell=bash disable=SC2034
program=fewer_workers.c hint=fewer-workers ranks=7 tiny_arguments=20 headers=(../work.h)

change() {
  ranks=4
  if [[ $1 =~ Use\ ([0-9]+)\ of ]]; then ranks=$((BASH_REMATCH[1] + 1)); fi
}
