# shellcheck shell=bash
# Paths and helpers that every script shares.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
TOOLS=${FANFARE_TOOLS:-$ROOT/.local/tools}
PATH=$TOOLS/bin:$PATH

say() { printf '%s\n' "$*" >&2; }
die() { say "error: $*"; exit 1; }
have() { command -v "$1" >/dev/null; }
