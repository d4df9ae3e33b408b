//! Where a report goes, which is never over a script.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use perilune::Lua;
use perilune_compiler::folder::is_script;

use crate::cli::failure::{Failure, Outcome};
use crate::cli::tools::output::{self, Output};

pub struct Destination {
    output: Output,
    /// Set once the run has loaded the file that the report would replace.
    was_loaded: Arc<OnceLock<()>>,
}

impl Destination {
    /// Fails before a long run, and not after it, as far as that can be known.
    pub fn new(path: Option<&Path>, inputs: &[&Path]) -> Outcome<Self> {
        let path = path.unwrap_or(Path::new("-"));
        let output = Output::new(path)?;
        let is_named_as_script = is_script(path) || is_script(output.place());
        if is_named_as_script && output.replaces(path)
            || inputs.iter().any(|input| output.replaces(input))
        {
            return Err(refusal(&output));
        }
        let was_loaded = Arc::default();
        Ok(Self { output, was_loaded })
    }

    /// A script can load files of any name.
    pub fn spare_loaded_files(&self, lua: &mut Lua) -> Outcome {
        let (output, was_loaded) = (self.output.clone(), self.was_loaded.clone());
        let observer = move |path: &Path| {
            if output.replaces(path) {
                was_loaded.get_or_init(|| ());
            }
        };
        Ok(lua.scope(|cx| perilune_stdlib::load::observe_files(cx, observer))?)
    }

    pub fn write(&self, report: &[u8]) -> Outcome {
        match self.was_loaded.get() {
            Some(()) => Err(refusal(&self.output)),
            None => output::write(&[(&self.output, report)]),
        }
    }
}

fn refusal(output: &Output) -> Failure {
    output.refusal("the report would overwrite a script or an input")
}
