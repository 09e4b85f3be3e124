# Sourced by the other scripts. Finds the programs that tests need, and installs what is missing.

# One set for every script, so that nothing is built twice.
TEST_FEATURES=blackops-tests/postgres,blackops-tests/chromium

# Takes the Debian package, and the Homebrew formula.
install_package() {
  local sudo=()
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  if command -v apt-get >/dev/null; then
    ${sudo[@]+"${sudo[@]}"} apt-get update -qq
    ${sudo[@]+"${sudo[@]}"} env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$1"
  elif command -v brew >/dev/null; then
    brew install "$2"
  else
    echo "error: install $1; for PostgreSQL you can also set POSTGRES_BIN to the folder of initdb"
    exit 1
  fi
} >&2

find_server() {
  local dir
  for dir in $(ls -d /usr/lib/postgresql/*/bin 2>/dev/null | sort -rV) \
    "$(pg_config --bindir 2>/dev/null)" "$(dirname "$(command -v initdb || echo /)")" \
    "$(brew --prefix postgresql@17 2>/dev/null)/bin"; do
    if [ -x "$dir/initdb" ] && [ -x "$dir/pg_ctl" ]; then echo "$dir"; return; fi
  done
  return 1
}

# Leaves the folder of PostgreSQL's programs in POSTGRES_BIN.
need_postgres() {
  if [ -z "${POSTGRES_BIN:-}" ]; then
    find_server >/dev/null || install_package postgresql postgresql@17
    POSTGRES_BIN=$(find_server)
  elif [ ! -x "$POSTGRES_BIN/initdb" ]; then
    echo "error: POSTGRES_BIN is $POSTGRES_BIN, which has no initdb" >&2
    exit 1
  fi
  export POSTGRES_BIN
}

# For a program whose package has its name.
need_program() { command -v "$1" >/dev/null || install_package "$1" "$1"; }

# What the suite needs beside PostgreSQL.
need_test_programs() { [ "$(uname)" != Linux ] || need_program faketime; }
