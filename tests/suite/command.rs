//! Options, conventions and exit statuses of the command.

use std::fs;

use crate::support::{Folder, Ran, perilune, run, run_file, run_with_input};

const VERSION: &str = concat!("Perilune ", env!("CARGO_PKG_VERSION"), " (Lua 5.4)\n");

#[test]
fn a_script_gets_the_words_after_its_name() {
    let folder = Folder::new().with("main.lua", "print(#arg, ...)");
    for start in [&[][..], &["run"], &["-O0", "run"], &["run", "-O1"], &["--"]] {
        let ran = folder.run(&[start, &["main.lua", "-e", "run", ""]].concat());
        ran.prints("3\t-e\trun\t\n");
    }
}

#[test]
fn arg_holds_options_at_negative_indices() {
    let source = "print(arg[-4], arg[-3] ~= nil, arg[-2], arg[-1], arg[0], ...)";
    let folder = Folder::new().with("main.lua", source);
    let ran = folder.run(&["-e", "arg[1] = 'changed'", "main.lua", "given"]);
    ran.prints("nil\ttrue\t-e\targ[1] = 'changed'\tmain.lua\tchanged\n");
    run(&["-e", "print(#arg, arg[1])"]).prints("2\t-e\n");
    let ran = folder.run(&["-e", "arg = nil", "main.lua"]);
    ran.fails_with(&["'arg' is not a table"]);
}

#[test]
fn two_dashes_make_any_word_a_file_name() {
    for name in ["-", "-v", "run", "disasm"] {
        let folder = Folder::new().with(name, "print(arg[0])");
        folder.run(&["--", name]).prints(&format!("{name}\n"));
    }
}

#[test]
fn code_and_modules_run_in_order() {
    let folder = Folder::new()
        .with("first.lua", "print('loading', x) return 1")
        .with("second-v2.lua", "return 2");
    let show = "-eprint(first, alias, second)";
    let words = ["-ex=5", "-l", "first", "-lalias=first", "-lsecond-v2", show];
    folder.run(&words).prints("loading\t5\n1\t1\t2\n");
    let ran = folder.run(&["-l", "absent"]);
    ran.fails_with(&["module 'absent' not found"]);
}

#[test]
fn standard_input_is_the_default_script() {
    run_with_input(&[], "print(1 + 1)").prints("2\n");
    run_with_input(&["-", "a", "b"], "print(arg[0], ...)").prints("-\ta\tb\n");
    run_with_input(&["-e", "print(io.read())"], "text").prints("text\n");
    run_with_input(&[], "error('no')").fails_with(&["stdin:1: no"]);
}

#[test]
fn version_and_help() {
    run(&["-v"]).prints(VERSION);
    run(&["--version", "-e", "print(_VERSION)"]).prints(&format!("{VERSION}Lua 5.4\n"));
    run(&["--help"]).prints(include_str!("../../src/cli/help.txt"));
}

#[test]
fn bad_command_lines_are_explained() {
    for (words, problem) in [
        (&["-x"][..], "unrecognized option '-x'"),
        (&["-O3"], "unrecognized option '-O3'"),
        (&["-vx"], "unrecognized option '-vx'"),
        (&["-e"], "'-e' needs argument"),
        (&["-l", "-v"], "'-l' needs argument"),
        (&["--dispatch", "jit"], "'threaded' or 'loop'"),
        (&["run"], "'run' needs a file"),
        (&["disasm", "a", "b"], "unexpected argument 'b'"),
    ] {
        run(words).fails_with(&["perilune: ", problem, "usage: "]);
    }
    Folder::new()
        .run(&["absent.lua"])
        .fails_with(&["cannot open absent.lua"]);
}

#[test]
fn the_environment_sets_things_up_unless_ignored() {
    let folder = Folder::new().with("init.lua", "x = 'file'");
    let show = "-eprint(x, package.path == 'custom')";
    let with = |words: &[&str], variables: &[(&str, &str)]| {
        Ran::of(folder.command(words).envs(variables.iter().copied()))
    };
    let both = [("LUA_INIT", "x = 1"), ("LUA_PATH", "custom")];
    with(&[show], &both).prints("1\ttrue\n");
    with(&["-E", show], &both).prints("nil\tfalse\n");
    with(&[show], &[both[0], ("LUA_INIT_5_4", "@init.lua")]).prints("file\tfalse\n");
    with(&[show], &[("LUA_INIT", "error('no')")]).fails_with(&["LUA_INIT:1: no"]);
}

#[test]
fn modules_are_found_on_the_path_of_the_environment() {
    let folder = Folder::new()
        .with("near.lua", "return 'near'")
        .with("far.module", "return 'far'");
    let with = |variables: &[(&str, &str)]| {
        let words = ["-eprint((require 'far'), (require 'near'))"];
        Ran::of(folder.command(&words).envs(variables.iter().copied()))
    };
    with(&[("LUA_PATH", "?.module;;")]).prints("far\tnear\n");
    with(&[("LUA_PATH", "?.none"), ("LUA_PATH_5_4", ";;?.module")]).prints("far\tnear\n");
    with(&[("LUA_PATH", "?.module")]).fails_with(&["'near' not found", "no file 'near.module'"]);
}

#[test]
fn scripts_switch_warnings_and_finalizers_give_them() {
    let code =
        "warn('unseen') warn('@on') setmetatable({}, {__gc = function() error('late', 0) end})
        collectgarbage() warn('@off') warn('unseen')";
    let ran = run(&["-e", code]);
    assert_eq!(ran.errors, "Lua warning: error in __gc (late)\n");
}

#[test]
fn a_limit_ends_the_command_with_its_name() {
    run_file("(".repeat(200_000)).fails_with(&["main.lua:1:", "limit is"]);
    let ran = run_file("local function dive() return 1 + dive() end dive()");
    ran.fails_with(&["main.lua:1: stack overflow (limit is", "skipping"]);
}

#[test]
fn warnings_start_at_the_option() {
    let ran = run(&["-ewarn('early')", "-W", "-ewarn('late', ' one')"]);
    assert_eq!(ran.errors, "Lua warning: late one\n");
}

#[test]
fn an_error_shows_its_place_and_a_traceback() {
    let ran = run_file("local function fall()\n  error('down')\nend\nprint('before')\nfall()");
    assert_eq!(ran.output, "before\n");
    ran.fails_with(&[
        "perilune: main.lua:2: down\nstack traceback:\n",
        "main.lua:2: in local 'fall'",
        "main.lua:5: in main chunk",
    ]);
}

#[test]
fn error_objects_are_described() {
    let throw = |body| run_file(format!("error(setmetatable({{}}, {{{body}}}))"));
    throw("").fails_with(&["(error object is a table value)"]);
    throw("__tostring = function() return 'mine' end").fails_with(&["perilune: mine\n"]);
    throw("__tostring = function() return {} end").fails_with(&["is a table value"]);
    throw("__tostring = function() error('again') end").fails_with(&["again"]);
    run_file("error(42)").fails_with(&["perilune: 42\n"]);
}

#[test]
fn finalizers_run_unless_exit_skips_them() {
    let start = "kept = setmetatable({}, {__gc = function() print('finalized') end}) io.write('.')";
    for (ending, status, output) in [
        ("", 0, ".finalized\n"),
        ("error('no')", 1, ".finalized\n"),
        ("os.exit(3)", 3, "."),
        ("pcall(os.exit, false) print('caught')", 1, "."),
        ("coroutine.wrap(os.exit)(true)", 0, "."),
        ("os.exit(4, true)", 4, ".finalized\n"),
    ] {
        let ran = run_file(format!("{start} {ending}"));
        assert_eq!(
            (ran.status, &*ran.output),
            (Some(status), output),
            "{ending}"
        );
    }
}

#[test]
fn exit_flushes_open_files() {
    let folder = Folder::new();
    let code = "log = io.open('log', 'w') log:write('saved') os.exit(0)";
    folder.run(&["-e", code]).prints("");
    assert_eq!(fs::read(folder.path().join("log")).unwrap(), b"saved");
}

#[test]
fn source_runs_however_it_was_saved() {
    let lines: [&[u8]; 3] = [
        b"-- caf\xE9",
        b"local text = [[\xE9",
        b"]] print(debug.getinfo(1).currentline, text:byte(1, -1))",
    ];
    for first in [
        &b""[..],
        b"\xEF\xBB\xBF",
        b"#!/bin/lua",
        b"\xEF\xBB\xBF#!lua",
    ] {
        for newline in [&b"\n"[..], b"\r\n"] {
            run_file([first, newline, &lines.join(newline)].concat()).prints("4\t233\t10\n");
        }
    }
}

#[test]
fn disasm_lists_without_running() {
    let folder = Folder::new().with("main.lua", "os.exit(7, 'a constant')");
    for words in [&["disasm", "main.lua"][..], &["disasm", "main.lua", "-O0"]] {
        let ran = folder.run(words);
        assert_eq!(ran.status, Some(0), "{ran:?}");
        assert!(ran.output.contains("a constant"), "{ran:?}");
    }
    run_with_input(&["disasm", "-"], "x = = 1").fails_with(&["stdin:1: unexpected symbol"]);
}

#[test]
fn the_prompt_prints_expressions_and_joins_lines() {
    let input = "1 + 1, 'a'\nx = [[\nb]]\n=x\nif x then\nprint(3)\nend\n_PROMPT = 7\n";
    let expected = format!("{VERSION}> 2\ta\n> >> > b\n> >> >> 3\n> 7\n");
    run_with_input(&["-i"], input).prints(&expected);
}

#[test]
fn the_prompt_survives_errors() {
    let ran = run_with_input(
        &["-i"],
        "error('first')\nx = = 1\n'alive'\nprint = nil\n1\ndo\n",
    );
    assert_eq!(ran.status, Some(0));
    assert!(ran.output.contains("alive"), "{ran:?}");
    assert!(ran.errors.starts_with("stdin:1: first\nstack traceback:"));
    for piece in [
        "unexpected symbol",
        "error calling 'print'",
        "'end' expected",
    ] {
        assert!(ran.errors.contains(piece), "{ran:?}");
    }
    assert_eq!(run_with_input(&["-i"], "os.exit(5)\n").status, Some(5));
}

#[test]
fn the_prompt_shares_its_input_with_scripts() {
    let ran = run_with_input(&["-i"], "io.read()\nsome data\n2\n");
    ran.prints(&format!("{VERSION}> some data\n> 2\n> \n"));
}

#[test]
fn the_example_game_plays_to_its_end() {
    let ran = Ran::of(perilune(&["examples/lander.lua"]).current_dir(env!("CARGO_MANIFEST_DIR")));
    assert!(ran.output.contains("Touchdown on the pad"), "{ran:?}");
}

#[cfg(unix)]
mod unix {
    use std::{ffi::OsStr, io::Read, os::unix::ffi::OsStrExt, process::Child};

    use super::*;
    use crate::support::press_ctrl_c;

    /// Waits for the first byte that `code` prints.
    fn start(code: &str) -> Child {
        let mut child = perilune(&["-e", code]).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        child
    }

    #[test]
    fn arguments_are_bytes() {
        let mut command = perilune(&[]);
        command.arg(OsStr::from_bytes(
            b"-eprint(('\xE9'):byte(), arg[1]:byte(10))",
        ));
        Ran::of(&mut command).prints("233\t39\n");
    }

    #[test]
    fn a_closed_pipe_ends_the_command_quietly() {
        let mut child = start("while true do print('line') end");
        drop(child.stdout.take());
        assert_eq!(Ran::from(child.wait_with_output().unwrap()).errors, "");
    }

    #[test]
    fn ctrl_c_stops_the_script_with_a_traceback() {
        for endless in [
            "while true do end",
            "local function spin() return spin() end spin()",
            "coroutine.wrap(function() ::again:: goto again end)()",
        ] {
            let child = start(&format!("print() io.stdout:flush() {endless}"));
            press_ctrl_c(&child);
            let ran = Ran::from(child.wait_with_output().unwrap());
            ran.fails_with(&["interrupted!", "stack traceback:"]);
        }
    }
}
