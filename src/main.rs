//! The `perilune` command. `spec/command.md` is its manual.

mod cli;

fn main() {
    std::process::exit(cli::main());
}
