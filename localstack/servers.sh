# Starts and stops the local servers. Sourced. Each keeps its data, port, log and process id under $STATE.

LOCALSTACK=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
. "$LOCALSTACK/install.sh"

ACCESS_KEY=localstack
SECRET_KEY=localstack-secret
DATABASES="postgres pgbouncer mariadb mysql"
ALL_SERVERS="minio minio_tls moto $DATABASES"

# With UNFRIENDLY=1 the databases start with these settings, none of which may change what an import does.
UNFRIENDLY_POSTGRES=(-c timezone=Asia/Shanghai -c 'datestyle=SQL, DMY' -c intervalstyle=sql_standard -c extra_float_digits=-3
  -c bytea_output=escape -c array_nulls=off -c transform_null_equals=on -c quote_all_identifiers=on
  -c default_transaction_isolation=serializable)
UNFRIENDLY_MYSQL_FAMILY="time_zone = '+08:00', sql_select_limit = 3, max_join_size = 10, max_sort_length = 64,
  group_concat_max_len = 4, sql_safe_updates = 1, sql_auto_is_null = 1, foreign_key_checks = 0, unique_checks = 0,
  completion_type = 'RELEASE', autocommit = 0, sql_quote_show_create = 0, explicit_defaults_for_timestamp = 0,
  default_storage_engine = MyISAM, default_tmp_storage_engine = MyISAM, sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'"
# With sql_generate_invisible_primary_key as well, a table that lacks a key would go unnoticed. A test makes such a key itself.
UNFRIENDLY_MYSQL="sql_require_primary_key = 1"
UNFRIENDLY_MARIADB="check_constraint_checks = 0"

new_certificate() {
  openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=localhost \
    -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
    -keyout "$STATE/$1" -out "$STATE/$2" 2>/dev/null
}

new_state() {
  STATE=${1:-$(mktemp -d "${TMPDIR:-/tmp}/bucketload.XXXXXX")}
  mkdir -p "$STATE"
  new_certificate private.key public.crt
  new_certificate unrelated.key unrelated.crt
  if is_root; then chown -R nobody "$STATE"; fi
  # Its server may run as a user who cannot enter the home folder, so it is installed beside its data.
  [ -z "${POSTGRES_VERSION:-}" ] || conda_create "$STATE/postgresql" "postgresql=$POSTGRES_VERSION"
}

port() {
  [ -s "$STATE/$1.port" ] || python3 -c '
import random, socket
# Below the range that the kernel hands out, so no client takes the port while its server restarts.
for port in random.sample(range(15000, 30000), 200):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        continue
    print(port)
    break' >"$STATE/$1.port"
  cat "$STATE/$1.port"
}

# PostgreSQL and PgBouncer refuse to run as root.
UNPRIVILEGED=()
if is_root; then UNPRIVILEGED=(setpriv --reuid=nobody --regid=nogroup --clear-groups); fi

launch() {
  local name=$1
  shift
  (cd "$STATE" && exec setsid "$@") </dev/null >>"$STATE/$name.log" 2>&1 &
  echo $! >"$STATE/$name.pid"
}

await() {
  local name=$1 deadline=$((SECONDS + 120))
  shift
  until "$@" >/dev/null 2>&1; do
    if [ $SECONDS -ge $deadline ] || ! is_running "$name"; then
      echo "$name did not start:" >&2
      tail -n 20 "$STATE/$name.log" >&2
      return 1
    fi
    sleep 0.1
  done
}

is_running() { [ -s "$STATE/$1.pid" ] && ps -o stat= -s "$(cat "$STATE/$1.pid")" -p "$(cat "$STATE/$1.pid")" | grep -qv Z; }

launch_minio() {
  local name=$1
  shift
  launch "$name" env MINIO_ROOT_USER=$ACCESS_KEY MINIO_ROOT_PASSWORD=$SECRET_KEY MINIO_BROWSER=off MINIO_UPDATE=off \
    MINIO_NOTIFY_WEBHOOK_ENABLE_WATCH=on MINIO_NOTIFY_WEBHOOK_AUTH_TOKEN_WATCH=webhook-token \
    MINIO_NOTIFY_WEBHOOK_ENDPOINT_WATCH="http://127.0.0.1:$(port webhook)/events" MINIO_SCANNER_SPEED=slowest \
    "$TOOLS/minio/bin/minio" server --quiet --address "127.0.0.1:$(port "$name")" "$@" "$STATE/$name"
}

start_minio() {
  launch_minio minio --certs-dir "$STATE/no-certs"
  await minio curl -fsS "http://127.0.0.1:$(port minio)/minio/health/cluster"
}

start_minio_tls() {
  mkdir -p "$STATE/certs"
  cp "$STATE/private.key" "$STATE/public.crt" "$STATE/certs"
  launch_minio minio_tls --certs-dir "$STATE/certs"
  await minio_tls curl -fsS --cacert "$STATE/public.crt" "https://127.0.0.1:$(port minio_tls)/minio/health/cluster"
}

start_moto() {
  launch moto env AWS_EC2_METADATA_DISABLED=true "$TOOLS/moto/bin/moto_server" -H 127.0.0.1 -p "$(port moto)"
  await moto curl -fsS "http://127.0.0.1:$(port moto)/moto-api/"
}

start_postgres() {
  local programs settings=()
  programs=$(dirname "$(readlink -f "$(command -v initdb)")")
  [ -z "${POSTGRES_VERSION:-}" ] || programs=$STATE/postgresql/bin
  [ -z "${UNFRIENDLY:-}" ] || settings=("${UNFRIENDLY_POSTGRES[@]}")
  [ -d "$STATE/postgres" ] || (cd "$STATE" && "${UNPRIVILEGED[@]}" "$programs/initdb" -D postgres -U postgres -A trust -E UTF8 --locale=C.UTF-8 --no-sync >/dev/null)
  launch postgres "${UNPRIVILEGED[@]}" "$programs/postgres" -D "$STATE/postgres" \
    -h 127.0.0.1 -p "$(port postgres)" -k "$STATE" -c max_connections=300 "${settings[@]}" \
    -c ssl=on -c "ssl_cert_file=$STATE/public.crt" -c "ssl_key_file=$STATE/private.key"
  await postgres psql -h 127.0.0.1 -p "$(port postgres)" -U postgres -c 'SELECT 1'
}

start_pgbouncer() {
  echo '"importer" "importer-password"' >"$STATE/pgbouncer.users"
  cat >"$STATE/pgbouncer.ini" <<INI
[databases]
* = host=127.0.0.1 port=$(port postgres)
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $(port pgbouncer)
unix_socket_dir =
auth_type = md5
auth_file = $STATE/pgbouncer.users
pool_mode = transaction
INI
  launch pgbouncer "${UNPRIVILEGED[@]}" pgbouncer "$STATE/pgbouncer.ini"
  await pgbouncer grep -q 'process up' "$STATE/pgbouncer.log"
}

launch_mysql() {
  local name=$1 server=$2 unfriendly=$3 client
  shift 3
  launch "$name" "$server" --no-defaults --user="$(id -un)" --datadir="$STATE/$name" --socket="$STATE/$name.sock" \
    --bind-address=127.0.0.1 --port="$(port "$name")" --character-set-server=utf8mb4 --max-connections=300 "$@"
  client=(mariadb --no-defaults -h 127.0.0.1 -P "$(port "$name")" -u root -e)
  await "$name" "${client[@]}" 'SELECT 1'
  [ -z "${UNFRIENDLY:-}" ] || "${client[@]}" "SET GLOBAL $UNFRIENDLY_MYSQL_FAMILY, $unfriendly"
}

start_mariadb() {
  local base
  base=$(dirname "$(dirname "$(command -v mariadb-install-db)")")
  [ -d "$STATE/mariadb" ] || mariadb-install-db --no-defaults --basedir="$base" --datadir="$STATE/mariadb" \
    --auth-root-authentication-method=normal --skip-test-db >"$STATE/mariadb.log" 2>&1
  launch_mysql mariadb mariadbd "$UNFRIENDLY_MARIADB" --basedir="$base"
}

start_mysql() {
  local server=$TOOLS/$MYSQL_FOLDER/bin/mysqld
  [ -d "$STATE/mysql" ] || "$server" --no-defaults --initialize-insecure --user="$(id -un)" --datadir="$STATE/mysql" >"$STATE/mysql.log" 2>&1
  launch_mysql mysql "$server" "$UNFRIENDLY_MYSQL" --mysqlx=OFF --log-bin-trust-function-creators=ON
}

start() {
  local name starting=()
  for name in $ALL_SERVERS webhook; do port "$name" >/dev/null; done
  for name in "$@"; do
    "start_$name" &
    starting+=($!)
  done
  for name in "${starting[@]}"; do wait "$name"; done
}

# Kills a server and its children outright, as a power cut would.
kill_server() {
  is_running "$1" || return 0
  local pid children
  pid=$(cat "$STATE/$1.pid")
  kill -STOP "$pid"
  children=$(ps -o pid= --ppid "$pid" || true)
  kill -KILL "$pid" $children 2>/dev/null || true
  while is_running "$1"; do sleep 0.05; done
  # PostgreSQL would take a dead process that nobody has reaped yet for a running server.
  rm -f "$STATE/$1.pid" "$STATE/$1/postmaster.pid" "$STATE/$1.sock.lock"
  [ "$1" != postgres ] || rm -f "$STATE"/.s.PGSQL.*
}

# Replaces the databases with empty ones that have the unfriendly settings.
make_databases_unfriendly() {
  local name
  for name in $DATABASES; do
    kill_server "$name"
    rm -rf "${STATE:?}/$name" "$STATE/$name.log"
  done
  export UNFRIENDLY=1
  start $DATABASES
}

stop_all() {
  local name
  for name in $ALL_SERVERS; do kill_server "$name"; done
  rm -rf "$STATE"
}

# The variables through which tests, benchmarks and the user find the servers.
print_environment() {
  cat <<ENV
export AWS_ENDPOINT_URL=http://127.0.0.1:$(port minio) AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true
export AWS_ACCESS_KEY_ID=$ACCESS_KEY AWS_SECRET_ACCESS_KEY=$SECRET_KEY
export LOCALSTACK_STATE=$STATE
export LOCALSTACK_POSTGRES=postgresql://postgres@127.0.0.1:$(port postgres)/postgres
export LOCALSTACK_MARIADB=mysql://root@127.0.0.1:$(port mariadb)/mysql
export LOCALSTACK_MYSQL=mysql://root@127.0.0.1:$(port mysql)/mysql
export LOCALSTACK_PGBOUNCER_PORT=$(port pgbouncer) LOCALSTACK_WEBHOOK_PORT=$(port webhook)
export LOCALSTACK_MOTO=http://127.0.0.1:$(port moto) LOCALSTACK_MINIO_TLS=https://127.0.0.1:$(port minio_tls)
ENV
}

# with_servers NAME...   Starts them for as long as the calling script runs.
with_servers() {
  install_servers
  new_state
  trap stop_all EXIT
  trap 'exit 130' INT TERM
  start "$@"
  eval "$(print_environment)"
}
