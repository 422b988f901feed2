#!/usr/bin/env bash
# Creates the Secrets that KEYS_SECRET, STORAGE_KEY_SECRET and CREDENTIALS_SECRET name, unless they
# exist. It runs in a pod.
set -euo pipefail

readonly account=/var/run/secrets/kubernetes.io/serviceaccount

# manifest NAME FOLDER: a Secret with a key for each file.
manifest() {
  local file
  printf 'apiVersion: v1\nkind: Secret\nmetadata:\n  name: %s\ndata:\n' "$1"
  for file in "$2"/*; do printf '  %s: %s\n' "${file##*/}" "$(base64 --wrap=0 "$file")"; done
}

# create NAME FOLDER
create() {
  local server=https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT status
  status=$(manifest "$@" | curl --silent --show-error --max-time 60 --cacert "$account/ca.crt" \
    --header "Authorization: Bearer $(<"$account/token")" \
    --header 'Content-Type: application/yaml' --data-binary @- \
    --output /tmp/reply --write-out '%{http_code}' \
    "$server/api/v1/namespaces/$(<"$account/namespace")/secrets")
  case $status in
  201) echo "Created the Secret $1." ;;
  409) echo "Kept the Secret $1." ;;
  *) echo "Cannot create the Secret $1: $(</tmp/reply)" >&2 && exit 1 ;;
  esac
}

HOME=/tmp BULKHEAD_STORAGE__DATA_DIR=/tmp BULKHEAD_STORAGE__KEY=/tmp/storage/storage.key \
  bulkhead keygen >/dev/null
if [[ -n ${KEYS_SECRET:-} ]]; then create "$KEYS_SECRET" /tmp/keys; fi
if [[ -n ${STORAGE_KEY_SECRET:-} ]]; then create "$STORAGE_KEY_SECRET" /tmp/storage; fi

if [[ -n ${CREDENTIALS_SECRET:-} ]]; then
  mkdir /tmp/credentials
  for name in admin-key nats-password nats-client-password redis-password s3-{access,secret}-key; do
    # NATS would read a password that starts with a digit as a number.
    printf 'bh%s' "$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')" >"/tmp/credentials/$name"
  done
  create "$CREDENTIALS_SECRET" /tmp/credentials
fi
