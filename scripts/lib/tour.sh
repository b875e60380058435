# shellcheck shell=bash
# What the two tours of `make demo` share.

load_env
PATH=${CARGO_TARGET_DIR:-$ROOT/target}/release:$PATH

step() { printf '\n== %s\n' "$*"; }

# call URL METHOD PATH [BODY] prints the reply's body. It needs no curl.
call() {
  local body=${4:-} reply
  exec 3<>"/dev/tcp/127.0.0.1/${1##*:}"
  printf '%s %s HTTP/1.0\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s' \
    "$2" "$3" "$FANFARE_API_KEY" "${#body}" "$body" >&3
  reply=$(cat <&3)
  [[ $reply == 'HTTP/1.0 20'* ]] || die "$2 $3 was refused: $reply"
  echo "${reply##*$'\n'}"
}
