fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-msvc")) {
        // The main thread gets as much stack as on Linux: the parsers' limits on nesting count on it.
        println!("cargo::rustc-link-arg-bins=/STACK:{}", 8 << 20);
    }
}
