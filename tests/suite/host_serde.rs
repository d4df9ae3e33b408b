//! Tables as Rust structs, and back.

use std::collections::BTreeMap;

use perilune::serde::{Serde, from_value, to_value};
use perilune::{
    ErrorKind, Lua, Result, Value,
    glam::{Mat4, Vec3},
};
use serde::{Deserialize, Serialize};

use crate::host_functions::{failure, run, stressed};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Point,
    Ball(f32),
    Line(Vec3, Vec3),
    Mesh { pose: Mat4, faces: Vec<u16> },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Node {
    name: Option<String>,
    #[serde(default)]
    shapes: Vec<Shape>,
    #[serde(default)]
    children: BTreeMap<u8, Node>,
    span: Option<(Option<char>, bool)>,
}

#[test]
fn values_survive_a_round_trip() -> Result<()> {
    stressed(|cx| {
        let mesh = Shape::Mesh {
            pose: Mat4::IDENTITY,
            faces: vec![1, 2],
        };
        let shapes = vec![
            Shape::Point,
            Shape::Ball(0.5),
            Shape::Line(Vec3::X, Vec3::Y),
            mesh,
        ];
        let leaf = Node {
            name: None,
            shapes,
            children: BTreeMap::new(),
            span: Some((None, true)),
        };
        let root = Node {
            name: Some("root".into()),
            shapes: Vec::new(),
            children: [(7, leaf)].into(),
            span: None,
        };
        let value = to_value(cx, &root)?;
        cx.set_global("root", value)?;
        run(cx, "local shapes = root.children[7].shapes
            assert(shapes[1] == 'Point' and shapes[2].Ball == 0.5 and shapes[3].Line[1] == vec3(1, 0, 0))
            assert(shapes[4].Mesh.pose == mat4.identity())
            shapes[4].Mesh.faces, root.callback, root[0] = array.from('u8', {1, 2}), print, 5")?;
        assert_eq!(from_value::<Node>(cx, value)?, root);
        Ok(())
    })
}

#[test]
fn errors_give_the_path() -> Result<()> {
    stressed(|cx| {
        cx.set_global("add", cx.create_function(|_, _: Serde<Node>| Ok(()))?)?;
        for (source, message) in [
            ("add {name = 1}", "(name: string expected, got number)"),
            (
                "add {children = {{shapes = {'Point', {Ball = {}}}}}}",
                "(children[1].shapes[2].Ball: number expected, got table)",
            ),
            (
                "add {shapes = {{Mesh = {faces = {}}}}}",
                "(shapes[1].Mesh: missing field `pose`)",
            ),
            (
                "add {span = {'a', true, 1}}",
                "(span: 2 items expected, got 3)",
            ),
            (
                "local t = {} t.children = {t} add(t)",
                "nested too deeply (limit is 100 levels))",
            ),
        ] {
            let failure = failure(cx, source);
            assert!(failure.ends_with(message), "{failure}");
        }
        Ok(())
    })
}

#[test]
fn shared_tables_cannot_outrun_the_step_limit() -> Result<()> {
    let mut lua = Lua::new()?;
    lua.exec(
        "tree = {} for _ = 1, 40 do tree = {children = {tree, tree}} end",
        "=test",
    )?;
    lua.set_step_limit(Some(10_000));
    let outcome = lua.scope(|cx| from_value::<Node>(cx, cx.global::<Value>("tree")?));
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::StepLimit);
    Ok(())
}
