//! What the tools do with the files that they read and write.

use std::fs::{self, File};

use perilune::Lua;

use crate::support::{Folder, Ran};

fn run(folder: &Folder, line: &str) -> Ran {
    folder.run(&line.split(' ').collect::<Vec<_>>())
}

/// The names and contents of the files at the top of the folder.
fn contents(folder: &Folder) -> Vec<(std::ffi::OsString, Option<Vec<u8>>)> {
    let entries = fs::read_dir(folder.path()).unwrap().map(Result::unwrap);
    let mut files: Vec<_> = entries
        .map(|entry| (entry.file_name(), fs::read(entry.path()).ok()))
        .collect();
    files.sort();
    files
}

#[track_caller]
fn changes_nothing(folder: &Folder, line: &str, problem: &str) {
    let before = contents(folder);
    run(folder, line).fails_with(&[problem]);
    assert_eq!(contents(folder), before, "{line}");
}

fn game() -> Folder {
    let main = "record Item from 'items' require 'plain' dofile 'settings.cfg'";
    Folder::new()
        .with("main.lua", main)
        .with(
            "items.lua",
            "record Item { id: int } return { Item = Item }",
        )
        .with("plain.lua", "return 1")
        .with("settings.cfg", "volume = 1")
        .with("old", "old")
}

#[test]
fn no_tool_writes_over_a_script_that_it_read() {
    let folder = game().with("bad.lua", "x = = 1");
    for line in [
        "compile main.lua -o items.lua",
        "compile main.lua -o new --strip --debug-file ./items.lua",
    ] {
        changes_nothing(&folder, line, "it is a source");
    }
    for file in ["items.lua", "plain.lua", "settings.cfg"] {
        let line = format!("profile -o {file} main.lua");
        changes_nothing(&folder, &line, "would overwrite");
    }
    changes_nothing(
        &folder,
        "profile --sandbox -o plain.lua main.lua",
        "would overwrite",
    );
    changes_nothing(&folder, "profile -o old bad.lua", "unexpected symbol");
    changes_nothing(
        &folder,
        "profile -o new --annotate absent main.lua",
        "no function",
    );
    // Compiled code may go by the name that `require` looks for.
    run(&folder, "compile main.lua -o plain.lua").prints("");
}

#[test]
fn a_read_only_output_stays() {
    let folder = game();
    let mut permissions = fs::metadata(folder.path().join("old"))
        .unwrap()
        .permissions();
    permissions.set_readonly(true);
    fs::set_permissions(folder.path().join("old"), permissions).unwrap();
    for line in [
        "compile main.lua -o old",
        "compile main.lua -o new --strip --debug-file old",
        "profile -o old main.lua",
    ] {
        changes_nothing(&folder, line, "cannot write old: it is read-only");
    }
}

#[test]
fn a_script_may_end_in_capitals() {
    let folder = Folder::new().with("game/main.lua", "print((require 'ship'))");
    let folder = folder.with("game/ship.LUA", "return 7");
    run(&folder, "compile game -o out.plb").prints("");
    run(&folder, "out.plb").prints("7\n");
}

#[test]
fn a_chunk_past_the_limit_is_refused_unread() {
    const PROBLEM: &str = "chunk is too large (limit is 1073741824 bytes)";
    let folder = Folder::new().with("main.lua", "record Item from 'huge'");
    // The file is a hole, and takes no room. It is too large to read within the memory limit.
    let huge = folder.path().join("huge.lua");
    File::create(&huge).unwrap().set_len((1 << 30) + 1).unwrap();
    for line in [
        "huge.lua",
        "--layouts huge.lua main.lua",
        "--max-memory 8M main.lua",
        "--max-memory 8M -edofile'huge.lua'",
        "--max-memory 8M -lhuge",
        "--max-memory 8M -edofile()",
        "-",
        "compile huge.lua -o out.plb",
        "compile main.lua -o out.plb",
        "compile . -o out.plb",
        "disasm huge.lua",
        "profile huge.lua",
        "check huge.lua",
        "check -",
    ] {
        let mut command = folder.command(&line.split(' ').collect::<Vec<_>>());
        let ran = Ran::of(command.stdin(File::open(&huge).unwrap()));
        let is_named = ran.errors.contains(PROBLEM) || ran.output.contains(PROBLEM);
        assert!(ran.status == Some(1) && is_named, "{line}: {ran:?}");
    }
    let ran = run(&folder, "--max-memory 8M -eprint(loadfile'huge.lua')");
    assert!(ran.output.trim_end().ends_with(PROBLEM), "{ran:?}");
    run(&folder, "--sandbox --max-memory 8M -lhuge").fails_with(&["too large"]);
    let compiler = Lua::builder().compiler().unwrap();
    let error = compiler.compile(&huge).unwrap_err();
    assert!(error.to_string().ends_with(PROBLEM), "{error}");
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::symlink;
    use std::process::Command;

    use super::*;

    fn shell(folder: &Folder, line: &str) -> Ran {
        let mut command = Command::new("sh");
        command.args(["-c", line, env!("CARGO_BIN_EXE_perilune")]);
        Ran::of(command.current_dir(folder.path()))
    }

    #[test]
    fn a_write_that_fails_part_way_leaves_every_old_file() {
        let folder = game().with("big.lua", format!("return '{}'", "x".repeat(9000)));
        let folder = folder.with("old.pld", "old");
        let before = contents(&folder);
        for line in [
            "profile --format json -o old main.lua",
            "compile big.lua --strip -o old",
            "compile big.lua --strip -o - --debug-file old >&-",
        ] {
            let line = format!("trap '' XFSZ; ulimit -f 1; \"$0\" {line}");
            shell(&folder, &line).fails_with(&["cannot write"]);
            assert_eq!(contents(&folder), before, "{line}");
        }
    }

    #[test]
    fn links_are_followed() {
        let folder = game().with("game/main.lua", "");
        let link = |target, name| symlink(target, folder.path().join(name)).unwrap();
        link("../plain.lua", "game/shared.lua");
        link("items.lua", "alias");
        link("made", "dangling");
        changes_nothing(&folder, "compile game -o plain.lua", "it is a source");
        changes_nothing(&folder, "compile main.lua -o alias", "it is a source");
        changes_nothing(&folder, "profile -o alias main.lua", "would overwrite");
        run(&folder, "compile plain.lua -o dangling").prints("");
        run(&folder, "made").prints("");
    }

    #[test]
    fn a_report_joins_the_file_behind_standard_output() {
        let folder = game().with("talk.lua", "print 'said'");
        let line = "\"$0\" profile -o /dev/stdout talk.lua >>old; head -n 2 old | cut -c -7";
        let ran = shell(&folder, line);
        assert!(ran.output.starts_with("oldsaid\nTime:"), "{ran:?}");
    }
}
