//! `perilune diff`: names the first place at which two states differ.

use std::path::PathBuf;

use clap::Parser;

use super::{Failure, Outcome, write_output};
use crate::cli::images;

/// Name the first place at which two states differ, and fail if there is one
#[derive(Parser)]
pub struct Options {
    /// An image, or what a host has got from `describe`
    first: PathBuf,
    /// Another of the same kind
    second: PathBuf,
}

pub fn run(options: Options) -> Outcome {
    let (first, second) = (
        images::read(&options.first)?,
        images::read(&options.second)?,
    );
    for (path, state) in [(&options.first, &first), (&options.second, &second)] {
        perilune::first_difference(state, state).map_err(|error| images::refusal(path, &error))?;
    }
    match perilune::first_difference(&first, &second)? {
        Some(difference) => write_output(format!("{difference}\n")).and(Err(Failure::Exit(1))),
        None => Ok(()),
    }
}
