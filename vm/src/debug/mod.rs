//! What debuggers can see and change of a running script.

mod locals;
