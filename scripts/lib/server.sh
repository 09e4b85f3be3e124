# Sourced by the scripts that run a command beside a throwaway server.

# Its folder. The script defines `stop_server`.
folder=$(mktemp -d /tmp/blackops-server.XXXXXX)
trap 'stop_server >/dev/null 2>&1 || true; rm -rf "$folder"' EXIT
trap 'exit 130' INT TERM

# The servers refuse to run as root.
owner=()
if [ "$(id -u)" = 0 ]; then
  chown nobody "$folder"
  owner=(runuser -u nobody --)
fi
in_folder() { (cd "$folder" && ${owner[@]+"${owner[@]}"} "$@"); }

# Calls `start_server` with one `port` after another. Binding is the only race-free way to learn
# that a port is free.
start_on_free_port() {
  for _ in $(seq 20); do
    port=$((20000 + RANDOM % 10000))
    if start_server >/dev/null 2>&1; then return; fi
  done
  cat "$folder/log" >&2
  exit 1
}
