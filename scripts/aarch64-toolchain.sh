# shellcheck shell=bash
# Source this from the repository's root, on Debian 12 for x86-64. Then `cargo build --target "$aarch64_target"` works.
#
# Debian's cross compiler is unpacked, since installing it would remove gcc-multilib, which the tests need.

source scripts/debian-root.sh

aarch64_target=aarch64-unknown-linux-gnu
aarch64_tools=$PWD/target/aarch64

# Writes a command that runs one of the cross compiler's tools where it was unpacked.
aarch64_tool() {
    local name=$1 cross=$aarch64_tools/cross
    shift
    {
        echo '#!/usr/bin/env bash'
        printf 'LD_LIBRARY_PATH=%q exec' "$cross/usr/lib/x86_64-linux-gnu"
        printf ' %q' "$cross/usr/bin/aarch64-linux-gnu-$name" "$@"
        echo ' "$@"'
    } >"$aarch64_tools/$name"
    chmod +x "$aarch64_tools/$name"
}

[[ -d $(rustc --print target-libdir --target "$aarch64_target") ]] || rustup target add "$aarch64_target" || exit
debian_root "$aarch64_tools/cross" bookworm amd64 gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user-static || exit
aarch64_tool gcc "--sysroot=$aarch64_tools/cross"
aarch64_tool ar
export CC_aarch64_unknown_linux_gnu=$aarch64_tools/gcc AR_aarch64_unknown_linux_gnu=$aarch64_tools/ar
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=$aarch64_tools/gcc
