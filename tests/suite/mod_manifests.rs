//! `mod.toml` as people write it, the order that it gives, and the names of a mod's files.

use std::collections::HashMap;
use std::fs;

use fastrand::Rng;
use perilune::Lua;
use perilune::mods::{Manifest, Mods};

use crate::mods::load;
use crate::support::Folder;

/// Each mod is its name, its version, more of its manifest, and its script.
type Spec<'a> = (&'a str, &'a str, &'a str, &'a str);

fn with(folder: Folder, (name, version, more, main): Spec) -> Folder {
    let manifest = format!("name = '{name}'\nversion = '{version}'\n{more}");
    folder
        .with(&format!("{name}/mod.toml"), manifest)
        .with(&format!("{name}/main.lua"), main)
}

fn loaded(mods: &Mods) -> String {
    let names: Vec<_> = mods.loaded().map(|manifest| &manifest.name[..]).collect();
    names.join(" ")
}

/// The mods that load and the errors, which must be the same in whatever order the mods are found.
fn outcome(specs: &[Spec]) -> (String, Vec<String>) {
    let folder = specs.iter().copied().fold(Folder::new(), with);
    let (mut rng, mut specs) = (Rng::with_seed(23), specs.to_vec());
    let mut outcomes: Vec<_> = (0..12)
        .map(|_| {
            rng.shuffle(&mut specs);
            let mut mods = Mods::new();
            specs
                .iter()
                .for_each(|spec| mods.add_folder(folder.path().join(spec.0)).unwrap());
            let errors = Lua::new().unwrap().scope(|cx| load(cx, &mut mods));
            (loaded(&mods), errors)
        })
        .collect();
    outcomes.dedup();
    assert_eq!(outcomes.len(), 1, "{outcomes:?}");
    outcomes.remove(0)
}

fn read(text: impl Into<Vec<u8>>) -> Result<Manifest, String> {
    let files = HashMap::from([("mod.toml".to_owned(), text.into())]);
    let manifest = Manifest::read(&files)?.unwrap();
    Mods::new()
        .add(manifest.clone(), files)
        .map_err(|error| error.to_string())?;
    Ok(manifest)
}

fn read_more(more: &str) -> Result<Manifest, String> {
    read(format!("name = 'a'\nversion = '1'\n{more}"))
}

#[test]
fn manifests_decide_the_order_and_names_break_ties() {
    let optional =
        "assert(require 'z' == 26 and not pcall(require, 'gone') and not pcall(require, 'broken'))";
    let (order, errors) = outcome(&[
        (
            "a",
            "1",
            "load_after = ['m', 'gone']",
            "assert(not pcall(require, 'm'))",
        ),
        (
            "b",
            "1",
            "optional_dependencies = ['z ^2', 'gone 1', 'broken']",
            optional,
        ),
        ("broken", "1", "", "error('no', 0)"),
        (
            "c",
            "any text",
            "dependencies = { z = '>=2.1, <3', m = '*' }",
            "",
        ),
        ("m", "nightly", "", ""),
        (
            "y",
            "1",
            "load_before = ['a', 'gone']\nconflicts = ['gone', 'z <2']",
            "",
        ),
        ("z", "v2.1", "", "return 26"),
    ]);
    assert_eq!(order, "m y a z b c");
    assert_eq!(errors, ["mod 'broken' failed: no"]);
}

#[test]
fn an_unmet_demand_names_both_mods_and_both_versions() {
    let (order, errors) = outcome(&[
        ("base", "1.4", "", ""),
        ("dated", "spring", "", ""),
        ("fan", "1", "dependencies = ['needy']", ""),
        ("hopeful", "0.2", "optional_dependencies = ['base~1.3']", ""),
        ("needy", "0.3.0", "dependencies = ['base >=2']", ""),
        ("picky", "1", "dependencies = ['dated 1']", ""),
        ("rival", "3", "conflicts = ['base <2']", ""),
    ]);
    assert_eq!(order, "base dated");
    assert_eq!(
        errors,
        [
            "mod 'needy' 0.3.0 needs 'base' >=2, but 'base' is 1.4",
            "mod 'fan' depends on 'needy', which did not load",
            "mod 'hopeful' 0.2 needs 'base' ~1.3, but 'base' is 1.4",
            "mod 'picky' 1 needs 'dated' 1, but 'dated' is spring, which is no version number",
            "mod 'rival' 3 conflicts with 'base' 1.4",
        ]
    );
}

#[test]
fn a_wish_that_closes_a_cycle_fails_only_the_mod_that_made_it() {
    let (order, errors) = outcome(&[
        ("base", "1", "", ""),
        ("middle", "1", "dependencies = ['base']", ""),
        (
            "pushy",
            "1",
            "dependencies = ['middle']\nload_before = ['base']",
            "",
        ),
        ("selfish", "1", "load_after = ['selfish']", ""),
    ]);
    assert_eq!(order, "base middle");
    assert_eq!(
        errors,
        [
            "mod 'pushy' is in a dependency cycle: base -> pushy -> middle -> base",
            "mod 'selfish' is in a dependency cycle: selfish -> selfish",
        ]
    );
}

#[test]
fn mods_that_the_game_adds_itself_keep_their_turn() {
    let folder = with(with(Folder::new(), ("n", "1", "", "")), ("m", "1", "", ""));
    let mut mods = Mods::new();
    crate::mods::add(&mut mods, "z", &[], "");
    assert!(mods.add_folders(folder.path()).unwrap().is_empty());
    crate::mods::add(&mut mods, "b", &[], "");
    crate::mods::add(&mut mods, "a", &[], "");
    assert!(Lua::new().unwrap().scope(|cx| mods.load(cx)).is_empty());
    assert_eq!(loaded(&mods), "z m n b a");
}

#[test]
fn a_loaded_mod_binds_those_that_come_later() {
    let user = (
        "user",
        "0.1",
        "dependencies = ['base 1']\nconflicts = ['foe']",
        "",
    );
    let mut folder = with(with(Folder::new(), ("base", "1.0", "", "")), user);
    let (mut mods, mut lua) = (Mods::new(), Lua::new().unwrap());
    assert!(mods.add_folders(folder.path()).unwrap().is_empty());
    assert!(lua.scope(|cx| mods.load(cx)).is_empty());
    for spec in [
        ("base", "2.0", "", ""),
        ("early", "1", "load_before = ['base']", ""),
        ("foe", "7", "", ""),
    ] {
        folder = with(folder, spec);
    }
    assert_eq!(mods.add_folders(folder.path()).unwrap().len(), 2);
    lua.scope(|cx| {
        assert_eq!(
            load(cx, &mut mods),
            [
                "mod 'early' must load before 'base', which has loaded",
                "mod 'foe' 7 conflicts with 'user' 0.1"
            ]
        );
        assert_eq!(
            mods.reload(cx, "base").unwrap_err().to_string(),
            "mod 'base' is 2.0, but 'user' 0.1 has loaded and needs 1"
        );
        let _folder = with(folder, ("base", "1.5", "", ""));
        mods.reload(cx, "base").unwrap();
    });
}

#[test]
fn a_misspelt_key_is_reported_and_the_games_own_are_not() {
    for (key, meant) in [
        ("dependancies", "dependencies"),
        ("dependency", "dependencies"),
        ("depends", "dependencies"),
        ("Dependencies", "dependencies"),
        ("optional-dependencies", "optional_dependencies"),
        ("loadAfter", "load_after"),
        ("load_befor", "load_before"),
        ("conflict", "conflicts"),
        ("entyr", "entry"),
    ] {
        let message = format!("unknown key '{key}'; did you mean '{meant}'?");
        assert_eq!(read_more(&format!("{key} = []")).unwrap_err(), message);
    }
    assert!(
        read("nmae = 'a'\nversion = '1'")
            .unwrap_err()
            .ends_with("did you mean 'name'?")
    );
    let own = "author = 'x'\ngame = 'x'\nentity = 'x'\nversions = 1.5\nload_order = 2\n[editor]\nnaem = 1";
    assert_eq!(read_more(own), Ok(Manifest::new("a", "1")));
    for (more, message) in [
        (
            "dependencies = ['base >>1']",
            "'>>1' is no requirement on the version of 'base'",
        ),
        (
            "dependencies = 'base'",
            "'dependencies' must be a list of names",
        ),
        (
            "load_after = ['base 1']",
            "take no version, but 'base' has one",
        ),
        ("conflicts = ['b 1', 'b 2']", "'conflicts' has 'b' twice"),
    ] {
        let error = read_more(more).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn files_may_have_a_byte_order_mark_and_crlf() {
    let folder = Folder::new()
        .with(
            "a/mod.toml",
            "\u{feff}name = 'a'\r\nversion = '1' # one\r\n",
        )
        .with(
            "a/main.lua",
            "\u{feff}-- start\r\nreturn require 'part'\r\n",
        )
        .with("a/part.lua", "\u{feff}return 7\r\n");
    fs::create_dir(folder.path().join("packed")).unwrap();
    folder
        .run(&["compile", "a", "-o", "packed/A.PLB"])
        .prints("");
    for parent in [".", "packed"] {
        let mut mods = Mods::new();
        assert!(
            mods.add_folders(folder.path().join(parent))
                .unwrap()
                .is_empty()
        );
        Lua::new().unwrap().scope(|cx| {
            assert_eq!(load(cx, &mut mods), [""; 0]);
            assert_eq!(
                mods.get("a").unwrap().exports(cx).unwrap().to_int(),
                Some(7)
            );
        });
    }
    let wide = "\u{feff}name = 'a'"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    assert!(
        read(wide.collect::<Vec<_>>())
            .unwrap_err()
            .starts_with("it must be saved as UTF-8")
    );
}

#[test]
fn a_name_in_the_wrong_letter_case_fails_and_says_why() {
    let main = r#"
        for name, actual in pairs { util = "Util.lua", ["LIB.deep"] = "lib/Deep/init.lua", Base = "base" } do
          local ok, message = pcall(require, name)
          assert(not ok and message:find("there is '" .. actual .. "', but letter case matters", 1, true), message)
        end
        assert(require "Util" and require "lib.Deep" and not select(2, pcall(require, "none")):find "case")"#;
    let folder = with(
        with(Folder::new(), ("base", "1", "", "")),
        ("a", "1", "dependencies = ['base']", main),
    )
    .with("a/Util.lua", "")
    .with("a/lib/Deep/init.lua", "")
    .with("b/Mod.TOML", "name = 'b'\nversion = '1'")
    .with("c/mod.toml", "name = 'c'\nversion = '1'")
    .with("c/Main.lua", "");
    let (mut mods, mut lua) = (Mods::new(), Lua::new().unwrap());
    let errors = mods.add_folders(folder.path()).unwrap();
    assert!(
        errors[0]
            .to_string()
            .ends_with("'Mod.TOML' must be called 'mod.toml', in lower case")
    );
    let missing =
        "mod 'c' failed: there is no file 'main.lua'; there is 'Main.lua', but letter case matters";
    assert_eq!(lua.scope(|cx| load(cx, &mut mods)), [missing]);
    fs::rename(
        folder.path().join("c/Main.lua"),
        folder.path().join("c/main.lua"),
    )
    .unwrap();
    assert!(lua.scope(|cx| mods.load(cx)).is_empty());

    folder.run(&["compile", "a", "-o", "a.plb"]).prints("");
    let mut mods = Mods::new();
    mods.add_bundle(folder.path().join("a.plb")).unwrap();
    mods.add_folder(folder.path().join("base")).unwrap();
    assert_eq!(lua.scope(|cx| load(cx, &mut mods)), [""; 0]);
    folder
        .run(&["-e", "loadfile 'a.plb' require 'util'"])
        .fails_with(&["a bundle has 'Util.lua', but letter case matters"]);
}

#[test]
fn a_deep_manifest_cannot_overflow_a_small_thread() {
    let body = || {
        for depth in [1, 8, 16, 17, 79, 5000] {
            for (open, close) in [("[", "]"), ("{ a = ", "}"), ("{ a.a.a.a.a.a.a = ", "}")] {
                let outcome = read_more(&format!(
                    "own = {}1{}",
                    open.repeat(depth),
                    close.repeat(depth)
                ));
                assert!(depth > 1 || outcome.is_ok(), "{outcome:?}");
                assert!(depth <= 16 || outcome == Err("it nests more than 16 deep".into()));
            }
        }
    };
    let thread = std::thread::Builder::new().stack_size(128 << 10);
    thread.spawn(body).unwrap().join().unwrap();
}
