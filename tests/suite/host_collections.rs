//! Rust's collections and other standard types as script values.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ffi::CString;
use std::fmt::Debug;
use std::path::PathBuf;
use std::time::Duration;

use perilune::{
    Error, ErrorKind, FromValue, Function, IntoValue, Lua, Result, Scope, Table, Tuple, Value,
};

use crate::host_functions::{run, stressed};

pub fn eval<T: for<'s> FromValue<'s>>(cx: &Scope, expression: &str) -> Result<T> {
    let value: Value = perilune::load(cx, format!("return {expression}"), "=test")?.call(cx, ())?;
    T::from_value(value, cx)
}

/// `value` is what `expression` converts to, and survives a round trip.
#[track_caller]
pub fn same<T>(cx: &Scope, expression: &str, value: T)
where
    T: for<'s> FromValue<'s> + for<'s> IntoValue<'s> + Clone + PartialEq + Debug,
{
    assert_eq!(eval::<T>(cx, expression).unwrap(), value);
    assert_eq!(cx.convert::<T>(value.clone()).unwrap(), value);
}

#[track_caller]
pub fn refused<T: for<'s> FromValue<'s> + Debug>(cx: &Scope, expression: &str, message: &str) {
    assert_eq!(eval::<T>(cx, expression).unwrap_err().to_string(), message);
}

#[test]
fn collections_convert_both_ways() -> Result<()> {
    stressed(|cx| {
        same(cx, "{ { 1, 2 }, {} }", vec![vec![1, 2], vec![]]);
        same(
            cx,
            "{ 1, nil, 3, n = 4 }",
            vec![Some(1), None, Some(3), None],
        );
        same(cx, "array.new('int', 2)", VecDeque::from([0, 0]));
        same(cx, "'ab'", b"ab".to_vec());
        same(cx, "{ 97, 98 }", b"ab".to_vec());
        same(cx, "{ 97, 98 }", *b"ab");
        same(
            cx,
            "{ { 'a', 1 }, { 'b' } }",
            vec![("a".to_owned(), Some(1)), ("b".into(), None)],
        );
        same(cx, "{ 1, { true, 2.5 } }", Tuple((1, (true, 2.5))));
        same(
            cx,
            "{ a = { 1 } }",
            HashMap::from([("a".to_owned(), vec![1])]),
        );
        same(cx, "{ [2] = 'x' }", BTreeMap::from([(2, 'x')]));
        same(cx, "{ true, false, true }", BTreeSet::from([1, 3]));
        same(cx, "{ 'a', 'b', 'a' }", HashSet::from(['a', 'b']));
        same(cx, "'maps/cave'", PathBuf::from("maps/cave"));
        same(cx, "1.5", Duration::from_millis(1500));
        same(cx, "'c'", CString::from(c"c"));
        same(cx, "7", 7_u128);
        assert!(matches!(b"ab".to_vec().into_value(cx)?, Value::Str(_)));
        Ok(())
    })
}

#[test]
fn an_error_names_the_element() -> Result<()> {
    stressed(|cx| {
        refused::<Vec<Vec<u16>>>(
            cx,
            "{ {}, { 1, -1 } }",
            "bad item 2 (bad item 2 (value out of range))",
        );
        refused::<Vec<i32>>(
            cx,
            "{ 1, [3] = 3 }",
            "bad item 2 (number expected, got nil)",
        );
        refused::<Vec<i32>>(cx, "{ 1, x = 3 }", "list expected, got table with key 'x'");
        refused::<Vec<Option<i32>>>(
            cx,
            "{ [2e9] = 3 }",
            "list expected, got table that is mostly holes",
        );
        refused::<[i32; 2]>(cx, "{ 1 }", "list of 2 expected, got list of 1");
        refused::<Tuple<(i32, i32)>>(cx, "{ 1, 2, 3 }", "list of 2 expected, got list of 3");
        refused::<HashMap<String, i32>>(
            cx,
            "{ hp = {} }",
            "bad value at key 'hp' (number expected, got table)",
        );
        refused::<HashMap<i32, i32>>(
            cx,
            "{ hp = 1 }",
            "bad key 'hp' (number expected, got string)",
        );
        refused::<HashMap<i32, i32>>(cx, "{ 1, ['1'] = 2 }", "key '1' repeats another");
        cx.set_global(
            "sum",
            cx.create_function(|_, all: Vec<i32>| Ok(all.iter().sum::<i32>()))?,
        )?;
        let message = run(cx, "sum { 1, 'x' }").unwrap_err().to_string();
        assert_eq!(
            message,
            "test:1: bad argument #1 to 'sum' (bad item 2 (number expected, got string))"
        );
        assert!(
            vec![u64::MAX]
                .into_value(cx)
                .unwrap_err()
                .to_string()
                .starts_with("bad item 1")
        );
        Ok(())
    })
}

#[test]
fn shared_tables_cannot_make_a_huge_copy() -> Result<()> {
    let mut lua = Lua::new()?;
    lua.set_memory_limit(Some(4 << 20));
    lua.exec(
        "function many(item) local t = {} for i = 1, 2000 do t[i] = item end return t end",
        "=many",
    )?;
    lua.scope(|cx| {
        let texts = eval::<Vec<String>>(cx, "many(('x'):rep(1e6))").map(drop);
        let lists = eval::<Vec<Vec<Vec<i32>>>>(cx, "many(many(many(1)))").map(drop);
        assert_eq!(
            [texts, lists].map(|it| it.unwrap_err().kind()),
            [ErrorKind::Memory; 2]
        );
        assert_eq!(eval::<Vec<i32>>(cx, "many(1)")?.len(), 2000);
        Ok(())
    })
}

#[test]
fn shortcuts_do_what_a_script_would() -> Result<()> {
    stressed(|cx| {
        let list = cx.create_sequence_from([1, 3])?;
        list.insert(cx, 2, 2)?;
        list.push(cx, 4)?;
        assert_eq!(
            (list.remove(cx, 1)?, list.pop(cx)?),
            (Value::Int(1), Value::Int(4))
        );
        assert_eq!(cx.convert::<Vec<i32>>(list)?, [2, 3]);
        assert!(list.insert(cx, 4, 0).is_err() && list.contains_key(cx, 2)?);
        list.set_field(cx, "name", 1)?;
        list.clear(cx)?;
        assert!(list.is_empty(cx)?);
        assert_eq!(cx.call_method::<String>("ab", "rep", 2)?, "abab");
        run(
            cx,
            "local class = { __eq = function() return true end } a, b = setmetatable({}, class), setmetatable({}, class)",
        )?;
        assert!(cx.equals(cx.global::<Table>("a")?.into(), cx.global("b")?)?);
        cx.set_global(
            "bound",
            cx.global::<Function>("coroutine.yield")?
                .bind(cx, (1, Value::Nil))?,
        )?;
        run(
            cx,
            "local co = coroutine.wrap(bound) assert(select('#', co(3)) == 3 and co(9) == 9)",
        )
    })?;
    let mut lua = Lua::new()?;
    assert_eq!(
        (
            lua.eval("1 + 2", "=e")?,
            lua.eval("local a = 4 return a", "=e")?
        ),
        (3, 4)
    );
    let error = Error::external("x".parse::<u8>().unwrap_err()).context("reading hp");
    assert!(
        error.to_string().starts_with("reading hp: invalid")
            && error.downcast_ref::<std::num::ParseIntError>().is_some()
    );
    assert_eq!(Error::external(Error::memory()).kind(), ErrorKind::Memory);
    Ok(())
}
