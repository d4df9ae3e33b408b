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
