# shellcheck shell=bash disable=SC2034,SC2154
program=cg.c hint=aggregate-messages tiny_arguments=1

change() { patch -s -p1 <"$study/change.patch"; }
