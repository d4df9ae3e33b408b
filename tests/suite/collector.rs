//! The collector's time budget.

use std::time::Duration;

use perilune::Lua;

fn with_garbage() -> Lua {
    let mut lua = Lua::new().unwrap();
    lua.set_automatic_collection(false);
    let source = "kept = { 'alive' } for i = 1, 100000 do local t = { i } end";
    lua.exec(source, "=garbage").unwrap();
    lua
}

fn used(lua: &mut Lua) -> usize {
    lua.scope(|cx| cx.memory_used())
}

#[test]
fn no_budget_does_no_work() {
    let mut lua = with_garbage();
    let before = used(&mut lua);
    assert!(before > 6_000_000);
    assert!(!lua.collect_for(Duration::ZERO));
    assert_eq!(used(&mut lua), before);
}

#[test]
fn budgets_alone_free_garbage() {
    let mut lua = with_garbage();
    while !lua.collect_for(Duration::from_micros(200)) {}
    assert!(used(&mut lua) < 1_000_000);
    lua.exec("assert(kept[1] == 'alive')", "=check").unwrap();
}

#[test]
fn spare_time_starts_no_needless_cycle() {
    let mut lua = with_garbage();
    assert!(lua.collect_for(Duration::MAX));
    assert!(!lua.collect_for(Duration::MAX));
}
