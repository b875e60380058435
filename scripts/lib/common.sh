# shellcheck shell=bash
# Paths and helpers that every script shares.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
TOOLS=${FANFARE_TOOLS:-$ROOT/.local/tools}
PATH=$TOOLS/bin:$PATH

say() { printf '%s\n' "$*" >&2; }
die() { say "error: $*"; exit 1; }
have() { command -v "$1" >/dev/null; }

apt_install() {
  local root=(env)
  ((EUID == 0)) || root=(sudo env)
  have apt-get || die "install $*, and run this again"
  have "${root[0]}" || die "as root, run: apt-get install $*"
  "${root[@]}" apt-get update -qq
  "${root[@]}" DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >&2
}

# Exports what `scripts/stack up` wrote: the addresses and the keys.
load_env() {
  local line
  while read -r line; do export "${line?}"; done <"${FANFARE_LOCAL:-$ROOT/.local}/env"
}

# These print nothing if there is none.
find_conda() { type -P micromamba mamba conda | head -1 || true; }
find_chromium() { echo "${FANFARE_CHROMIUM:-$(type -P chromium chromium-browser google-chrome | head -1 || true)}"; }

# A first `make demo` leaves only the debug build.
best_build() { if [[ -x ${CARGO_TARGET_DIR:-$ROOT/target}/release/dm-api ]]; then echo release; else echo debug; fi; }
