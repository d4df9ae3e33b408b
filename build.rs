//! Builds the C API's shim, and has the command export the API to binary modules.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "capi")]
    capi::build();
}

#[cfg(feature = "capi")]
mod capi {
    use std::{env, fs, path::PathBuf};

    pub fn build() {
        println!("cargo::rerun-if-changed=src/capi/shim.c");
        println!("cargo::rerun-if-changed=src/capi/include");
        cc::Build::new()
            .file("src/capi/shim.c")
            .include("src/capi/include")
            // A C++ host may throw from its panic function.
            .flag_if_supported("-fexceptions")
            .compile("perilune_shim");

        if env::var("CARGO_CFG_TARGET_VENDOR").is_ok_and(|vendor| vendor == "apple") {
            println!("cargo::rustc-link-arg-bins=-Wl,-export_dynamic");
            return;
        }
        let list = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it")).join("exports");
        fs::write(&list, "{ lua_*; luaL_*; luaopen_*; perilune_*; };\n")
            .expect("the output folder is writable");
        for argument in ["-Xlinker", &format!("--dynamic-list={}", list.display())] {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}
