# shellcheck shell=bash
# Source this on Debian, for `debian_root` and `run_in_root`. It needs no privileges, and leaves the system's packages and lists alone.

# The address from which this system gets Debian's packages.
debian_mirror() {
    # shellcheck disable=SC2016 # The field is apt's to expand.
    apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Identifier: Packages' | grep -m1 '/debian/$' || {
        echo "None of apt's sources is a mirror of Debian. Name one in DEBIAN_MIRROR." >&2
        return 1
    }
}

# debian_root FOLDER SUITE ARCHITECTURE PACKAGE...
#
# Unpacks the packages, and all that they depend on, into FOLDER, unless it has just those already. Whatever else is
# in FOLDER is deleted. No package's scripts are run.
debian_root() {
    local root=$1 suite=$2 architecture=$3 wanted="${*:2}" mirror apt options package
    shift 3
    [[ ! -f $root/.packages || $(<"$root/.packages") != "$wanted" ]] || return 0
    mirror=${DEBIAN_MIRROR:-$(debian_mirror)} || return
    echo "Unpacking into $root, from Debian's $suite for $architecture: $*" >&2

    apt=$root.apt
    rm -rf "$root" "$apt"
    mkdir -p "$root" "$apt"/{lists,archives}/partial "$apt/empty"
    touch "$apt/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$apt/sources.list"
    options=(-qq -o "Dir::State=$apt" -o "Dir::State::status=$apt/status" -o "Dir::Cache=$apt"
        -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/empty"
        -o "Dir::Etc::PreferencesParts=$apt/empty" -o "APT::Sandbox::User=$(id -un)"
        -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture")
    # Hooks would act on the system: they refresh its catalogues and empty its cache.
    printf '#clear %s;\n' APT::Update APT::Architectures Acquire::IndexTargets::deb::DEP-11 >"$apt/apt.conf"
    apt-get -c "$apt/apt.conf" "${options[@]}" update --error-on=any || return
    apt-get -c "$apt/apt.conf" "${options[@]}" install --yes --download-only --no-install-recommends "$@" || return
    for package in "$apt"/archives/*.deb; do
        dpkg-deb --extract "$package" "$root" || return
    done
    rm -r "$apt"
    echo "$wanted" >"$root/.packages"
}

# run_in_root FOLDER COMMAND...
#
# Becomes the command, with the folder's libraries laid over /usr/lib in a mount namespace that nothing else sees.
# Drivers need their own C library, and find their files by absolute paths.
run_in_root() {
    local user=()
    ((EUID == 0)) || user=(--map-current-user --keep-caps)
    # shellcheck disable=SC2016 # The inner shell expands them.
    exec unshare --mount "${user[@]}" bash -ec \
        'mount --types overlay --options "lowerdir=$0/usr/lib:/usr/lib" overlay /usr/lib; exec "$@"' "$@"
}
