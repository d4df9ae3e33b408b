//! Decides whether handlers are fused, and whether they may end in sibling calls.
//!
//! Fusing only pays, and is only worth its compile time, with full optimisation. Rust does not promise
//! to turn calls into jumps, so they are used only where the tests show that it does: with full
//! optimisation, no instrumentation, and on the listed targets.

use std::env;

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// `.ci/check-tail-calls` reads the machine code for each of these.
fn has_tail_calls() -> bool {
    let target = |part: &str| setting(&format!("CARGO_CFG_TARGET_{part}"));
    matches!(
        (&*target("ARCH"), &*target("OS"), &*target("ENV")),
        ("x86_64" | "aarch64", "linux", _) | ("x86_64", "windows", "gnu")
    )
}

/// Machine code has 64-bit numbers, and is run by our tests on these targets.
fn has_machine_code() -> bool {
    let target = |part: &str| setting(&format!("CARGO_CFG_TARGET_{part}"));
    let is_supported = matches!(
        (&*target("ARCH"), &*target("OS"), &*target("POINTER_WIDTH")),
        ("x86_64", "linux" | "windows", "64") | ("aarch64", "linux", "64")
    );
    let has = |feature: &str| !setting(&format!("CARGO_FEATURE_{feature}")).is_empty();
    is_supported && has("NATIVE") && !has("NUMBERS32")
}

fn main() {
    let optimised = matches!(setting("OPT_LEVEL").as_str(), "2" | "3");
    // WebAssembly is built for size, and gains as much from fusing.
    let is_small_wasm = setting("OPT_LEVEL") == "s" && setting("CARGO_CFG_TARGET_ARCH") == "wasm32";
    let instrumented = ["instrument", "sanitizer", "profile-generate"]
        .iter()
        .any(|flag| setting("CARGO_ENCODED_RUSTFLAGS").contains(flag));
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(fused, threaded, jit)");
    if has_machine_code() {
        println!("cargo::rustc-cfg=jit");
    }
    // Unoptimised code needs more native stack.
    println!("cargo::rustc-check-cfg=cfg(unoptimised)");
    if setting("OPT_LEVEL") == "0" {
        println!("cargo::rustc-cfg=unoptimised");
    }
    if optimised || is_small_wasm {
        println!("cargo::rustc-cfg=fused");
    }
    if optimised && !instrumented && has_tail_calls() {
        println!("cargo::rustc-cfg=threaded");
    }
}
