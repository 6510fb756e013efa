# Finds the programs that the tests need, and installs the missing ones. Sourced.

TOOLS=${BUCKETLOAD_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/bucketload}
UNPACKED=$TOOLS/debian
# POSTGRES_VERSION=13 or MYSQL_VERSION=8.0 chooses another version of that server, from conda-forge.
MYSQL_FOLDER=mysql${MYSQL_VERSION:+${MYSQL_VERSION//./}}

is_root() { [ "$(id -u)" = 0 ]; }

find_tools() {
  local folder
  for folder in /usr/sbin /usr/lib/postgresql/*/bin "$UNPACKED"/usr/{bin,sbin,lib/chromium} "$UNPACKED"/usr/lib/postgresql/*/bin; do
    case ":$PATH:" in *":$folder:"*) ;; *) [ ! -d "$folder" ] || PATH=$PATH:$folder ;; esac
  done
  # Debian's launcher script looks for the browser under /usr, so the browser itself goes first.
  [ ! -d "$UNPACKED/usr/lib/chromium" ] || PATH=$UNPACKED/usr/lib/chromium:$PATH
  [ ! -d "$UNPACKED" ] || export LD_LIBRARY_PATH=$UNPACKED/usr/lib/$(uname -m)-linux-gnu:$UNPACKED/usr/lib/$(uname -m)-linux-gnu/pulseaudio
}

# from_debian PROGRAM:PACKAGE...   Without root, the packages are unpacked into the tools folder.
from_debian() {
  local pair missing=()
  find_tools
  for pair in "$@"; do command -v "${pair%%:*}" >/dev/null || missing+=("${pair##*:}"); done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}" >&2
  if is_root; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
  else
    local apt=(apt-get -qq -o "Dir::State::Lists=$TOOLS/apt/lists" -o "Dir::Cache=$TOOLS/apt" -o Debug::NoLocking=1) archive
    mkdir -p "$TOOLS"/apt/{lists,archives}/partial "$UNPACKED"
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends "${missing[@]}"
    for archive in "$TOOLS"/apt/archives/*.deb; do dpkg -x "$archive" "$UNPACKED"; done
  fi
  find_tools
}

# conda_create PREFIX PACKAGE...
conda_create() {
  local prefix=$1 conda
  shift
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "$1 comes from conda-forge: install micromamba, mamba or conda, and run this again." >&2
    return 1
  }
  echo "Installing $*" >&2
  rm -rf "$prefix"
  "$conda" create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >/dev/null
}

# from_conda FOLDER PROGRAM PACKAGE...   Leaves $TOOLS/FOLDER/bin/PROGRAM.
from_conda() { [ -x "$TOOLS/$1/bin/$2" ] || conda_create "$TOOLS/$1" "${@:3}"; }

install_servers() {
  from_debian initdb:postgresql psql:postgresql-client mariadb-install-db:mariadb-server pgbouncer:pgbouncer \
    curl:curl openssl:openssl python3:python3 ps:procps
  from_conda minio minio minio-server
  local version=${MYSQL_VERSION:+=$MYSQL_VERSION}
  from_conda "$MYSQL_FOLDER" mysqld "mysql-server${version:->=8.4}"
  from_conda moto moto_server moto flask flask-cors
}

install_browser() { from_debian chromium:chromium chromedriver:chromium-driver; }

# python_tools FOLDER PIP_ARGUMENT...   Leaves a virtual environment in $TOOLS/FOLDER.
python_tools() {
  local prefix=$TOOLS/$1
  shift
  python3 -c 'import ensurepip' 2>/dev/null || from_debian python3-venv:python3-venv
  [ -x "$prefix/bin/pip" ] || python3 -m venv "$prefix"
  "$prefix/bin/pip" install -q "$@"
}
