# shellcheck shell=bash
# Sourced by the other scripts: the tool cache, and servers that last as long as the script.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Some servers refuse to run as root, and the user who runs them instead cannot read root's home.
if ((EUID == 0)); then
  cache=/var/cache/syncform
else
  cache=${XDG_CACHE_HOME:-$HOME/.cache}/syncform
fi

die() {
  echo "error: $*" >&2
  exit 1
}

# install_once NAME COMMAND...: runs `COMMAND... $cache/NAME`, unless the same command has already filled that folder.
install_once() (
  folder=$cache/$1
  shift
  umask 022
  mkdir -p "$cache"
  exec 9>"$folder.lock"
  flock 9
  [[ -f $folder/.installed && $(<"$folder/.installed") == "$*" ]] && exit
  echo "Installing $folder" >&2
  rm -rf "$folder"
  "$@" "$folder" >&2
  echo "$*" >"$folder/.installed"
)

# conda_forge PACKAGE... FOLDER
conda_forge() {
  command -v micromamba >/dev/null ||
    die "micromamba is needed to install ${*:1:$#-1}. To get it, see" \
      "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "${*: -1}" "${@:1:$#-1}"
}

# python_with VERSION PYPI_PACKAGE... FOLDER
python_with() {
  conda_forge "python=$1" pip "${*: -1}"
  "${*: -1}/bin/python" -m pip install --quiet --root-user-action=ignore "${@:2:$#-2}"
}

# Exports SYNCFORM_TEST_PYTHON, a Python that has the packages which the tests and the linters use.
# It is not 3.15 because pyodps has no build for that, and without one refuses binary values.
install_python() {
  local alibaba_sdks=(pydatahub==2.29.0 pyodps==0.13.3.1 tablestore==6.4.8 alibabacloud-fc20230330==4.8.5 oss2==2.19.1)
  local tools=(pyarrow==27.0.0 jsonschema==4.26.0 ruff==0.17.9 mypy==2.5.0)
  install_once python-sdks python_with "$(<"$root/.python-version")" "${alibaba_sdks[@]}" "${tools[@]}"
  export SYNCFORM_TEST_PYTHON=$cache/python-sdks/bin/python
}

# start_temporary_servers [NAME...]: starts servers, exports their SYNCFORM_TEST_* variables, and stops them when the script exits.
start_temporary_servers() {
  servers=$(mktemp -d -t syncform-servers.XXXXXX)
  chmod 711 "$servers"
  trap '"$root/scripts/servers" stop "$servers" && rm -rf "$servers"' EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM
  "$root/scripts/servers" start "$servers" "$@"
  # shellcheck source=/dev/null
  source "$servers/env"
}
