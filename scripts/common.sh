# shellcheck shell=bash
# Shared by the scripts beside it, which run from the repository's root.

# Installs those of the named Debian or Ubuntu packages that are missing.
install_packages() {
    local missing=() package sudo=()
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu. Make sure that you have the likes of: $*" >&2
        return
    fi
    for package in "$@"; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    echo "Installing with ${sudo[*]:+sudo }apt-get: ${missing[*]}"
    # .ci/run has several scripts running at once, and a second apt-get would fail rather than wait.
    {
        flock 9
        "${sudo[@]}" apt-get update -qq 9<&-
        "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null 9<&-
    } 9<scripts/common.sh
}

# Installs what building the workspace needs: a C compiler, with the libraries for the 32-bit agent where there is one.
install_compiler() {
    local packages=(gcc libc6-dev)
    [[ $(uname -m) != x86_64 ]] || packages+=(gcc-multilib)
    install_packages "${packages[@]}"
}

# install_python_tools FOLDER REQUIREMENTS: makes a virtual environment with those packages, unless it is up to date.
install_python_tools() {
    ! cmp -s "$2" "$1/installed.txt" || return 0
    install_packages python3-venv
    echo "Installing into $1, with pip: $(grep -v '^#' "$2" | xargs)"
    /usr/bin/python3 -m venv --clear "$1"
    # Python compiles what is imported, which is a small part of these.
    "$1/bin/pip" install --quiet --no-compile --requirement "$2"
    cp "$2" "$1/installed.txt"
}

# Installs the viewer's tools into web/node_modules.
install_node_modules() {
    command -v npm >/dev/null || install_packages nodejs npm
    npm --prefix web ci --ignore-scripts --no-audit --no-fund --loglevel=error
}
