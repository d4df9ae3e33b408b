//! Plans for calls and generic loops.

use perilune_bytecode::Count;

use super::select::Selector;
use crate::heap::Event;
use crate::object::{Body, CallPlan, Control, Native, NativeBody, Packed, Plan};
use crate::steps::Intrinsic;

impl Selector<'_> {
    pub fn call(&self, function: Packed, args: Count) -> CallPlan {
        if let Some(native) = self.known_native(function) {
            return CallPlan::Known(native);
        } else if let Some(closure) = function.as_closure() {
            let matches = args == Count::Open || args == Count::Fixed(closure.proto.params);
            return CallPlan::Script {
                adjusts: closure.proto.is_vararg || !matches,
            };
        }
        match function.as_native_closure().map(|closure| closure.body()) {
            Some(NativeBody::Boxed(_)) => CallPlan::Boxed,
            Some(NativeBody::Static(Native {
                body: Body::Control(Control::Wrapped),
                ..
            })) if !self.is_settled => CallPlan::Wrapped,
            Some(_) => CallPlan::NativeClosure,
            None if function.as_native().is_some() => CallPlan::Native,
            None if function.as_table().is_some() => CallPlan::Table,
            None => CallPlan::Script { adjusts: false },
        }
    }

    /// The library function that is called, if the handlers can run it themselves.
    fn known_native(&self, function: Packed) -> Option<&'static Native> {
        // A vector constructor is a table, whose `__call` is the native.
        let is_table = function.as_table().is_some();
        let callee = if is_table {
            self.state.metamethod(function, Event::Call)?
        } else {
            function
        };
        let native = callee.as_native().filter(|_| !self.is_settled)?;
        let constructs = matches!(
            native.intrinsic,
            Some(Intrinsic::NewVec2 | Intrinsic::NewVec3 | Intrinsic::NewVec4)
        );
        let is_known = native.intrinsic.is_some() || matches!(native.body, Body::Control(_));
        (is_known && constructs == is_table).then_some(native)
    }

    pub fn iterate(&self, function: Packed, subject: Packed) -> Plan {
        let traverses = |native: &&Native| {
            matches!(
                native.intrinsic,
                Some(Intrinsic::Next | Intrinsic::IpairsStep)
            )
        };
        match function.as_native().filter(traverses) {
            Some(iterator) if !self.is_settled => Plan::Traverse {
                iterator,
                is_array: subject.as_array().is_some(),
            },
            _ => Plan::Plain,
        }
    }
}
