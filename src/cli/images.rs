//! `--image` and `--save-image`.

use std::path::Path;

use perilune::{Error, Lua};

use super::arguments::Arguments;
use super::failure::{Failure, Outcome};
use super::tools::output::{self, Output};

pub fn read(path: &Path) -> Outcome<Vec<u8>> {
    let name = path.as_os_str().as_encoded_bytes();
    let bytes = std::fs::File::open(path).and_then(perilune_stdlib::source::from_file);
    bytes.map_err(|error| Failure::io("open", name, &error))
}

pub fn refusal(path: &Path, error: &Error) -> Failure {
    Failure::message([path.as_os_str().as_encoded_bytes(), b": ", error.message()].concat())
}

pub fn load(lua: &mut Lua, path: &Path) -> Outcome {
    lua.load_image(&read(path)?)
        .map_err(|error| refusal(path, &error))
}

/// Where the image is to go. It fails before the script runs if it is sure to afterwards.
pub fn output(arguments: &Arguments) -> Outcome<Option<Output>> {
    let Some(output) = arguments.save_image.map(Output::new).transpose()? else {
        return Ok(None);
    };
    match [arguments.script_path(), arguments.layouts]
        .into_iter()
        .flatten()
        .any(|source| output.replaces(source))
    {
        true => Err(output.refusal("it is a script")),
        false => Ok(Some(output)),
    }
}

pub fn save(lua: &mut Lua, output: &Output) -> Outcome {
    output::write(&[(output, &lua.save_image()?)])
}
