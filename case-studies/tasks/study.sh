# shellcheck shell=bash disable=SC2034,SC2154
program=quadrature.c hint=task-cutoff ranks=0 threads=2 tiny_arguments=300

change() { patch -s -p1 <"$study/change.patch"; }
