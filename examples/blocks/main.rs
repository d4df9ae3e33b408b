//! A small block-world engine, run without a window: `cargo run --release --example blocks`.

mod engine;
mod session;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    session::play()?.iter().for_each(|line| println!("{line}"));
    Ok(())
}
