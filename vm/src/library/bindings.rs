//! What is known of the host's functions and types.

use easy_ext::ext;

use crate::api::{Function, Scope, Table};
use crate::object::{Doc, Signature};

#[ext(Binding)]
pub impl<'s> Function<'s> {
    fn signature(self) -> Option<Signature> {
        Some(self.0.raw.as_native_closure()?.signature.get()?())
    }

    fn doc(self) -> Doc {
        let closure = self.0.raw.as_native_closure();
        closure
            .and_then(|closure| closure.doc.get().map(|doc| Doc::clone(doc)))
            .unwrap_or_default()
    }

    /// Whether it reads a field of a userdata.
    #[inline(always)]
    fn is_getter(&self) -> bool {
        Function::is_getter(*self)
    }
}

#[ext(Bindings)]
pub impl<'s> Scope<'s> {
    /// The metatables of the registered types, oldest first.
    #[inline(always)]
    fn host_metatables(&self) -> Vec<Table<'s>> {
        self.host_metatables()
    }
}
