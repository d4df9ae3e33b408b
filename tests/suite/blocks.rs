//! The example `blocks`, compiled in so that it needs no build of its own.

#[path = "../../examples/blocks/engine.rs"]
mod engine;
#[path = "../../examples/blocks/session.rs"]
mod session;

#[test]
fn the_engine_plays_its_session() {
    let expected: Vec<_> = include_str!("../../examples/blocks/output.txt")
        .lines()
        .collect();
    assert_eq!(session::play().unwrap(), expected);
}
