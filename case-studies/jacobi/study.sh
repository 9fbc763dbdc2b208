# shellcheck shell=bash disable=SC2034
program=jacobi.cpp hint=sink-wait tiny_arguments='64 48'
