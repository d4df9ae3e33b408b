//! A cache spares parsing a module again, and changes no result.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use fastrand::Rng;
use perilune_bytecode::ModuleSource;
use perilune_compiler::{Cache, Options, compile};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

/// A module that declares `R`, and may be broken or import from any other.
fn module(random: &mut Rng) -> String {
    let (other, field) = (NAMES[random.usize(..NAMES.len())], random.u8(..4));
    match random.u8(..8) {
        0 => "record R { = }".into(),
        1 => format!("record R from '{other}'"),
        2 => format!("record R from '{other}' record R : R {{ f{field}: int }}"),
        3 => format!("record R from '{other}' record S {{ f{field}, link: R }} return {{ R = S }}"),
        _ => format!(
            "record R {{ {} f{field}: R }}",
            ["", "x,", "x: int, y,"][random.usize(..3)]
        ),
    }
}

#[test]
fn a_change_to_any_module_shows_at_once() {
    let (mut random, cache, files) = (
        Rng::with_seed(1),
        Cache::default(),
        RefCell::new(HashMap::new()),
    );
    let resolver = |name: &[u8]| {
        let source: &String = &files.borrow().get(name).cloned().ok_or("not found")?;
        Ok(ModuleSource {
            owner: None,
            chunk_name: name.into(),
            source: source.clone().into_bytes().into(),
        })
    };
    let mut compiled = 0;
    for round in 0..3000 {
        let [changed, imported] = [(); 2].map(|()| NAMES[random.usize(..NAMES.len())]);
        match random.u8(..12) {
            0 => drop(files.borrow_mut().remove(changed.as_bytes())),
            1..6 => drop(
                files
                    .borrow_mut()
                    .insert(changed.as_bytes(), module(&mut random)),
            ),
            _ => {}
        }
        let source =
            format!("record R from '{imported}' local r: R = ... return r.f0, r.f1.f1, r.link.f2");
        let [cached, fresh] = [Some(&cache), None].map(|cache| {
            let options = Options {
                resolver: Some(&resolver),
                cache,
                ..Options::default()
            };
            compile(source.as_bytes(), b"=test", &options)
        });
        assert_eq!(cached, fresh, "round {round}");
        compiled += usize::from(fresh.is_ok());
    }
    assert!((1000..2800).contains(&compiled), "{compiled}");
}

#[test]
fn a_later_importer_pays_only_for_what_it_reaches() {
    let types: String = (0..1000)
        .map(|n| format!("record T{n} {{ a: int, b: float }} "))
        .collect();
    let (types, cache, asked) = (
        std::sync::Arc::new(types.into_bytes()),
        Cache::default(),
        Cell::new(0),
    );
    let options = Options {
        resolver: Some(&|name| {
            Ok(ModuleSource {
                owner: None,
                chunk_name: name.into(),
                source: types.clone(),
            })
        }),
        lender: Some(&|bytes| asked.replace(asked.get() + bytes) < usize::MAX),
        cache: Some(&cache),
        ..Options::default()
    };
    let [first, second] = ["record T1 from 'types'", "record T2 from 'types'"].map(|source| {
        compile(source.as_bytes(), b"=test", &options).unwrap();
        asked.take()
    });
    assert!(second * 50 < first, "{first} {second}");
}
