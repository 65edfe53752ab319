# shellcheck shell=bash
# Source this from the repository's root, on Debian 12. Then `cargo build --target "$windows_target"` works.
#
# No part of Microsoft's SDK is needed: Rust's library for the MSVC target is linked, by Rust's own lld, with
# MinGW-w64's start-up code and import libraries. The result needs only what Windows 10 comes with.

source scripts/common.sh

windows_target=x86_64-pc-windows-msvc
windows_tools=$PWD/target/windows-tools

# Prints the sysroot that has the target's standard library.
windows_sysroot() {
    local version sysroot
    if [[ -d $(rustc --print target-libdir --target "$windows_target") ]]; then
        rustc --print sysroot
        return
    fi
    version=$(rustc --version | cut -d' ' -f2)
    sysroot=$windows_tools/rust-$version
    if [[ ! -d $sysroot/lib/rustlib/$windows_target ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "Rust's library for Windows is missing. Run \`rustup target add $windows_target\`, or install" \
                "micromamba (its manual says how), with which this script fetches it." >&2
            return 1
        fi
        echo "Installing into $sysroot, with micromamba: rust-std-$windows_target $version" >&2
        micromamba create --quiet --yes --prefix "$sysroot" --override-channels --channel conda-forge --no-deps \
            "rust-std-$windows_target=$version" >&2 || return
    fi
    echo "$sysroot"
}

# Writes a linker that answers to the names of Microsoft's libraries.
windows_linker() {
    local mingw=/usr/x86_64-w64-mingw32/lib libraries=$windows_tools/lib lld name
    lld=$(rustc --print target-libdir)/../bin/rust-lld
    rm -rf "$libraries"
    mkdir -p "$libraries"
    for name in advapi32 bcrypt dbghelp kernel32 mingw32 mingwex ntdll ole32 shell32 ucrt user32 userenv ws2_32; do
        ln -s "$mingw/lib$name.a" "$libraries/$name.lib"
    done
    ln -s "$(x86_64-w64-mingw32-gcc -print-libgcc-file-name)" "$libraries/gcc.lib"

    # What code for MSVC takes from its C runtime, and MinGW's lacks. Unwinding never calls through the vtable.
    x86_64-w64-mingw32-as -o "$libraries/msvc.o" <<'ASSEMBLY'
    .globl __chkstk, _fltused, "??_7type_info@@6B@"
    .text
__chkstk: jmp ___chkstk_ms
    .data
_fltused: .quad 0
"??_7type_info@@6B@": .quad 0
ASSEMBLY
    x86_64-w64-mingw32-ar rcs "$libraries/legacy_stdio_definitions.lib" "$libraries/msvc.o"
    for name in msvcrt libcmt; do
        x86_64-w64-mingw32-ar rcs "$libraries/$name.lib" "$libraries/msvc.o" "$mingw/crt2.o" "$mingw/dllcrt2.o"
    done

    {
        echo '#!/usr/bin/env bash'
        printf 'exec %q -flavor link -lldmingw %q "$@" mingw32.lib mingwex.lib ucrt.lib gcc.lib %s\n' \
            "$lld" "/libpath:$libraries" \
            "/alternatename:__image_base__=__ImageBase /alternatename:_DllMainCRTStartup=DllMainCRTStartup"
    } >"$windows_tools/link"
    chmod +x "$windows_tools/link"
}

install_packages gcc-mingw-w64-x86-64-win32
mkdir -p "$windows_tools"
windows_linker
CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS="--sysroot=$(windows_sysroot)" || exit
export CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS
export CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_LINKER=$windows_tools/link
