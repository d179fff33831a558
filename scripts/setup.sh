# Shared by the scripts here: installs what is missing on Debian or Ubuntu. Source it from the checkout's root.

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

need_packages() {
    local missing=() package
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} = 0 ] && return
    echo "Installing ${missing[*]}"
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# need_ctxfs EXTRA: puts the checkout and that extra in .venv, and .venv on the PATH.
need_ctxfs() {
    local python=python3 wanted
    need_packages python3 fuse3 libfuse3-dev pkg-config gcc libc6-dev
    /usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || python=python3.11
    need_packages "$python-venv" "$python-dev"
    [ -x .venv/bin/python ] || "/usr/bin/$python" -m venv .venv
    wanted=$(sha256sum pyproject.toml)
    if ! grep -qsxF "$wanted" ".venv/installed-$1" .venv/installed-dev; then
        echo "Installing ctxfs[$1] in .venv"
        .venv/bin/python -m pip install -q --disable-pip-version-check -e ".[$1]"
        echo "$wanted" >".venv/installed-$1"
    fi
    PATH=$PWD/.venv/bin:$PATH
}

# need_python_tool NAME REQUIREMENT...: an environment of its own, in .tools/NAME.
need_python_tool() {
    local home=.tools/$1
    [ -e "$home/installed" ] && return
    echo "Installing $1 in .tools"
    python -m venv --clear "$home"
    "$home/bin/python" -m pip install -q --disable-pip-version-check "${@:2}"
    touch "$home/installed"
}

# need_conda_tool NAME ARGUMENT...: a conda-forge environment in .tools/NAME.
need_conda_tool() {
    local home=$PWD/.tools/$1
    [ -e "$home/installed" ] && return
    if ! command -v micromamba >/dev/null; then
        echo "$1 comes from conda-forge. Install micromamba (https://mamba.readthedocs.io) first." >&2
        exit 1
    fi
    echo "Installing $1 in .tools"
    rm -rf "$home"
    micromamba create -y -q -p "$home" --override-channels -c conda-forge "${@:2}" >/dev/null
    touch "$home/installed"
}

# need_node_tools PACKAGE...: npm packages, in .tools/node/node_modules.
need_node_tools() {
    local home=$PWD/.tools/node
    [ "$(cat "$home/packages" 2>/dev/null)" = "$*" ] && return
    echo "Installing $* in .tools"
    PATH=$home/bin:$PATH npm install --silent --ignore-scripts --prefix "$home" "$@"
    echo "$*" >"$home/packages"
}
