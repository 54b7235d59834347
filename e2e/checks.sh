# What the scripts that build packages and images share.
# Sourcing it moves to the checkout's top folder, and makes the folder $work.
name=aws-cloud-controller-manager
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM

# expect WHAT GOT PATTERN
expect() {
	case $2 in
	$3) echo "ok: $1: $2" ;;
	*) echo "FAIL: $1: got '$2', want '$3'" >&2 && exit 1 ;;
	esac
}
