# shellcheck shell=bash disable=SC2034
program=resonance.c hint=hoist-send tiny_arguments=40
