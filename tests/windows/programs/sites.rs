//! Built for the MSVC target, so that its line table is in a `.pdb` file.

#[link(name = "OpenCL", kind = "raw-dylib")]
unsafe extern "system" {
    safe fn clGetPlatformIDs(capacity: u32, platforms: usize, count: &mut u32) -> i32;
}

fn main() {
    std::process::exit(clGetPlatformIDs(0, 0, &mut 0));
}
