#!/bin/sh
# Runs a command with AWS_ENDPOINT_URL naming a new LocalStack, which it then removes.
set -eu

if [ -z "${LOCALSTACK_AUTH_TOKEN-}" ]; then
	echo "LOCALSTACK_AUTH_TOKEN is not set. LocalStack needs the token of a paid plan for ELB." >&2
	echo "\`make e2e\` runs the same tests on moto, with no token." >&2
	exit 2
fi

compose() { ${COMPOSE:-docker compose} --file "$(dirname "$0")/compose.yaml" "$@"; }

finish() {
	status=$?
	[ "$status" -eq 0 ] || compose logs --tail 100 || true
	compose down --volumes
	exit "$status"
}
trap finish EXIT
trap 'exit 130' INT TERM

compose up --detach --wait
AWS_ENDPOINT_URL=http://127.0.0.1:4566 "$@"
