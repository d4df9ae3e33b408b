use super::{Form, Handler, Op};
use crate::api::Dispatch;
use crate::link::Operands;
pub const MAX_FUSED: usize = 2;
pub struct Roles;
impl Roles {
    pub fn of<O: Op>() -> Roles {
        Roles
    }
}
impl Form {
    pub fn fuse(
        mut run: impl Iterator<Item = (&'static Form, Operands)>,
        dispatch: Dispatch,
    ) -> Handler {
        run.next()
            .map_or(Form::unspecialised(), |(form, _)| form)
            .handler(dispatch)
    }
}
