#!/bin/sh
# Pulsar's writes the PF_ variables into functions_worker.yml.
echo "${0##*/} changes no file: the functions worker reads the PF_ variables itself"
