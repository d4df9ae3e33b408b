//! Events and messages on their way to scripts, which get them as the scheduler's signals.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use bevy_ecs::prelude::*;
use bevy_reflect::PartialReflect;
use perilune::{Error, Result, Scope};

use crate::catalog::Catalog;
use crate::read;

#[derive(Default)]
struct Contents {
    /// The paths of the types that are posted here.
    forwarded: HashSet<&'static str>,
    posted: Vec<Box<dyn PartialReflect>>,
}

/// Observers may run while a script does, so they only leave their event here.
#[derive(Resource, Clone, Default)]
pub struct Inbox(Arc<Mutex<Contents>>);

impl Inbox {
    /// False if the type is being forwarded already.
    pub fn start_forwarding(&self, type_path: &'static str) -> bool {
        self.0.lock().unwrap().forwarded.insert(type_path)
    }

    pub fn is_forwarding(&self, type_path: &str) -> bool {
        self.0.lock().unwrap().forwarded.contains(type_path)
    }

    pub fn post(&self, event: &dyn PartialReflect) {
        let copy = event.to_dynamic();
        self.0.lock().unwrap().posted.push(copy);
    }

    /// Signals each under the full path of its type. Gives the errors of those that cannot be read.
    pub fn deliver(&self, cx: &Scope) -> Vec<Error> {
        let posted = std::mem::take(&mut self.0.lock().unwrap().posted);
        let deliver = |event: Box<dyn PartialReflect>| -> Result<()> {
            cx.nested(|cx| {
                let catalog = cx.app_data_ref::<Arc<Catalog>>()?;
                let fields = read::to_value(cx, &catalog, &*event)?;
                cx.scheduler().signal(
                    event
                        .get_represented_type_info()
                        .map(|info| info.type_path()),
                    fields,
                )
            })
        };
        posted
            .into_iter()
            .filter_map(|event| deliver(event).err())
            .collect()
    }
}
