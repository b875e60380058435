# shellcheck shell=bash
# Ports and background processes of the stack in $STACK.

is_listening() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# A port that was free when first asked for, and stays the same. It lies below the range of
# outgoing connections, so none of those can take it while its server is down. A link to its file
# keeps this checkout's other stacks off it, for as long as that file names it.
port() {
  local file=$STACK/$1.port claims=$ROOT/.local/ports candidate
  while [[ ! -s $file ]]; do
    candidate=$((10000 + RANDOM % 10000))
    if grep -qsx $candidate "$claims/$candidate" "$STACK"/*.port || is_listening $candidate; then continue; fi
    echo $candidate >"$file"
    mkdir -p "$claims" && ln -sfn "$(realpath "$file")" "$claims/$candidate"
  done
  cat "$file"
}

secret() {
  local file=$STACK/$1.secret
  [[ -s $file ]] || (umask 077 && od -An -N16 -tx1 /dev/urandom | tr -d ' \n' >"$file")
  cat "$file"
}

# When a live process started. With its id, that tells it from a later one with the same id.
started_at() {
  local stat
  if [[ ! -d /proc/self ]]; then
    ps -o lstart= -p "$1"
  elif read -ra stat 2>/dev/null <"/proc/$1/stat" && [[ ${stat[2]} != Z || ${stat[19]} != 1 ]]; then
    echo "${stat[21]}"
  fi
}

# Prints the member's process id, or fails if it is not running.
pid_of() {
  local pid started
  read -r pid started 2>/dev/null <"$STACK/$1.pid" || return 1
  [[ -n $started && $(started_at "$pid") == "$started" ]] && echo "$pid"
}

launch() {
  local name=$1
  shift
  # Its own process group keeps a Ctrl-C in this terminal away from it.
  set -m
  nohup "$@" >>"$STACK/$name.log" 2>&1 </dev/null &
  set +m
  echo "$! $(started_at $!)" >"$STACK/$name.pid"
  disown
}

# Waits until a command succeeds, for as long as the member runs.
await() {
  local name=$1 deadline=$((SECONDS + 180))
  shift
  until "$@" >/dev/null 2>&1; do
    if ! pid_of "$name" >/dev/null || ((SECONDS > deadline)); then
      tail -n 20 "$STACK/$name.log" >&2
      die "$name did not start; its log is $STACK/$name.log"
    fi
    sleep 0.1
  done
}

# Sends a signal, and returns when the member has gone.
end() {
  local signal=$1 name=$2 pid deadline=$((SECONDS + 60))
  pid=$(pid_of "$name") || return 0
  # It may go by itself at any moment.
  kill "-$signal" "$pid" 2>/dev/null || ! pid_of "$name" >/dev/null
  kill -CONT "$pid" 2>/dev/null || true
  while pid_of "$name" >/dev/null; do
    ((SECONDS < deadline)) || kill -KILL "$pid" 2>/dev/null || true
    sleep 0.05
  done
}
