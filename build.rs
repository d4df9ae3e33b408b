//! Builds the C API's shim, and has the command export the API to binary modules.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "capi")]
    capi::build();
}

#[cfg(feature = "capi")]
mod capi {
    use std::{env, fs, path::PathBuf};

    fn compile(source: &str, library: &str) {
        println!("cargo::rerun-if-changed={source}");
        cc::Build::new()
            .file(source)
            .cpp(source.ends_with(".cpp"))
            .include("src/capi/include")
            .flag_if_supported("-fexceptions")
            .compile(library);
    }

    pub fn build() {
        println!("cargo::rerun-if-changed=src/capi/include");
        compile("src/capi/shim.c", "perilune_shim");
        let exits = match cfg!(feature = "cxx") {
            true => "src/capi/exits/exceptions.cpp",
            false => "src/capi/exits/jumps.c",
        };
        compile(exits, "perilune_exits");

        if env::var_os("CARGO_CFG_WINDOWS").is_some() {
            return;
        }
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
