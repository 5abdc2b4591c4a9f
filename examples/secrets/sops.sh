#!/bin/sh
# Prints a secret that SOPS has encrypted, from DIRECTORY/NAME.yaml: a Kubernetes Secret or a
# plain mapping. The agent adds NAME.
#
#   secrets:
#     command: [/etc/metalsync/sops.sh, /srv/secrets]
set -eu
[ $# -eq 2 ] || { echo "usage: $0 DIRECTORY NAME" >&2; exit 2; }
[ -d "$1" ] || { echo "$1 is not a directory" >&2; exit 1; }

file=$1/$2.yaml
[ -e "$file" ] || exit 44 # no such secret
exec sops --decrypt --output-type json "$file"
