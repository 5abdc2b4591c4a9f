#!/bin/sh
# A health hook: waits until the host's Kubernetes node is Ready, then uncordons it. Needs jq and
# kubectl. The node is named as in drain-node.sh. The hook's timeout ends the wait.
set -eu

node=$(jq -er '.host.labels["kubernetes.io/hostname"] // (.host.name | split("~") | last)')

# Errors are waited out too: a reinstalled host has no node until it joins the cluster again.
while :; do
	ready=$(kubectl get "node/$node" --request-timeout=30s \
		-o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}') || ready=unreadable
	case $ready in
	True) exec kubectl uncordon "node/$node" ;;
	unreadable) ;; # kubectl has said why
	*) echo "node $node is not Ready" >&2 ;;
	esac
	sleep "${POLL_SECONDS:-5}"
done
