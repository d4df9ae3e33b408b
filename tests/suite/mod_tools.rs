//! The command and its tools take a folder of mods, and resolve it as `Mods` does.

use crate::support::Folder;

fn mods() -> Folder {
    Folder::new()
        .with(
            "mods/z-base/mod.toml",
            "name = 'base'\nversion = '1.2'\nentry = 'start.lua'",
        )
        .with(
            "mods/z-base/start.lua",
            "record Thing from 'things' record Unit : Thing { hp: int = 3 } return { Unit = Unit }",
        )
        .with(
            "mods/z-base/things.lua",
            "record Thing {} return { Thing = Thing }",
        )
        .with(
            "mods/raiders/mod.toml",
            "name = 'raiders'\nversion = '1'\ndependencies = ['base ^1']",
        )
        .with(
            "mods/raiders/main.lua",
            "record Unit from 'base'\nfor _ = 1, 1e5 do end print(Unit {}.hp)",
        )
        .with("mods/quiet/mod.toml", "name = 'quiet'\nversion = '1'")
        .with("mods/quiet/main.lua", "print 'quiet'")
}

#[test]
fn the_command_runs_them_in_order() {
    let folder = mods();
    folder.run(&["mods"]).prints("quiet\n3\n");
    folder.run(&["mods/raiders"]).prints("3\n");
    folder
        .run(&["--sandbox", "mods/raiders/main.lua"])
        .prints("3\n");
    let profile = folder.run(&[
        "profile",
        "--sandbox",
        "--format",
        "json",
        "-o",
        "out.json",
        "mods",
    ]);
    profile.prints("quiet\n3\n");
    let report: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("out.json")).unwrap()).unwrap();
    assert!(
        report["mods"]
            .as_array()
            .unwrap()
            .iter()
            .any(|row| row["name"] == "raiders"),
        "{report}"
    );
    let folder = folder.with("mods/z-base/things.lua", "record Thing {} error 'no'");
    folder.run(&["mods"]).fails_with(&[
        "mod 'base' failed: base/things.lua:1: no",
        "stack traceback",
        "mod 'raiders' depends on 'base'",
    ]);
}

#[test]
fn check_follows_dependencies_and_reports_manifests() {
    let folder = mods();
    for path in ["mods", "mods/raiders", "mods/raiders/main.lua"] {
        let ran = folder.run(&["check", "--deny-warnings", path]);
        assert_eq!(ran.status, Some(0), "{ran:?}");
    }
    let folder = folder
        .with(
            "mods/z-base/mod.toml",
            "name = 'base'\nversion = '2'\nentry = 'start.lua'",
        )
        .with("mods/quiet/main.lua", "io.write()");
    let ran = folder.run(&["check", "mods"]);
    let text = format!("{}{}", ran.output, ran.errors);
    assert!(
        ran.status == Some(1)
            && text.contains("needs 'base' ^1, but 'base' is 2")
            && text.contains("'io'"),
        "{ran:?}"
    );
}

#[test]
fn compile_makes_a_bundle_of_each_or_of_none() {
    let folder = mods();
    folder
        .run(&["compile", "mods", "--strip", "-o", "out"])
        .prints("");
    folder.run(&["out"]).prints("quiet\n3\n");
    folder
        .run(&["compile", "mods/raiders", "-o", "one.plb"])
        .prints("");
    let folder = folder.with("mods/z-base/things.lua", "record {");
    folder
        .run(&["compile", "mods", "-o", "none"])
        .fails_with(&["things.lua:1:"]);
    assert!(folder.path().join("out/raiders.pld").exists() && !folder.path().join("none").exists());
}

#[test]
fn a_dependency_imports_from_its_own_files_whatever_the_mod_has() {
    let folder = mods().with(
        "mods/raiders/things.lua",
        "record Thing { other: string } return { Thing = Thing }",
    );
    folder.run(&["mods"]).prints("quiet\n3\n");
    folder.run(&["check", "mods"]).prints("");
    folder.run(&["compile", "mods", "-o", "out"]).prints("");
    folder.run(&["out"]).prints("quiet\n3\n");
    let listing = folder.run(&["disasm", "mods/raiders/main.lua"]);
    assert!(listing.output.contains("checkrecord"), "{listing:?}");
}

#[test]
fn check_refuses_the_modules_that_a_run_does() {
    for (line, words) in [
        ("record Unit from 'z-base.things'", "module not found"),
        ("record Thing from 'things'", "module not found"),
        ("record Shared from 'shared'", "module not found"),
        ("record Own from 'quiet'", "module not found"),
        ("require 'quiet'", "module 'quiet' not found"),
        ("require 'things'", "module 'things' not found"),
    ] {
        let folder = mods()
            .with(
                "game/shared.lua",
                "record Shared {} return { Shared = Shared }",
            )
            .with("mods/quiet/main.lua", "record Own {} return { Own = Own }")
            .with(
                "mods/raiders/main.lua",
                format!("record Unit from 'base' {line}"),
            );
        let others = ["-I", "game", "-I", "mods", "mods/raiders"];
        folder.run(&others).fails_with(&[words]);
        let checked = folder.run(&[&["check"], &others[..]].concat());
        assert!(checked.output.contains(words), "{line}: {checked:?}");
    }
}

#[test]
fn dependencies_may_be_in_the_folders_that_are_named() {
    let folder = mods()
        .with(
            "own/mine/mod.toml",
            "name = 'mine'\nversion = '1'\ndependencies = ['base']",
        )
        .with(
            "own/mine/main.lua",
            "record Unit from 'base' print(Unit {}.hp)",
        );
    for path in ["own", "own/mine"] {
        folder.run(&["-I", "mods", path]).prints("3\n");
        folder.run(&["check", "-I", "mods", path]).prints("");
    }
    folder
        .run(&["compile", "-I", "mods", "own/mine", "-o", "mine.plb"])
        .prints("");
}

#[test]
fn each_mod_is_checked_with_its_own_globals() {
    let folder = mods()
        .with(
            "mods/quiet/main.lua",
            "score = 1 function hit(n: int) return n end hit(1)",
        )
        .with(
            "mods/raiders/main.lua",
            "function hit(s: string) return s end hit {} print(score)",
        );
    let report = folder.run(&["check", "mods"]).output;
    for words in [
        "global 'score' is read but defined nowhere",
        "string expected",
        "2 warnings",
    ] {
        assert!(report.contains(words), "{report}");
    }
}
