//! The command among other processes: output, exits, signals and shared input. What each case
//! expects is what `lua` 5.4 gives.
#![cfg(unix)]

use std::io::Read;
use std::process::{Child, Command, Stdio};

use crate::support::{Folder, Ran, perilune};

/// Runs a shell command in an empty folder. `lua` there is the command, and runs `code` first.
#[track_caller]
fn check(code: &str, command: &str, expected: &str) {
    let folder = Folder::new();
    let mut shell = Command::new("sh");
    let define = r#"lua() { "$PERILUNE" -E -e "$CODE" "$@"; }"#;
    shell.args(["-c", &format!("{define}; {command}")]);
    shell.env("PERILUNE", env!("CARGO_BIN_EXE_perilune"));
    shell.env("CODE", code).current_dir(folder.path());
    assert_eq!(Ran::of(shell.stdin(Stdio::null())).output, expected);
}

#[test]
fn a_printed_line_survives_a_kill() {
    let code = "io.write 'one, ' print 'two' io.popen 'kill -KILL $PPID':close()";
    check(code, "lua >log; cat log", "one, two\n");
    check(code, "lua | cat", "one, two\n");
}

#[test]
fn a_closed_or_full_output_fails_and_spoils_no_file() {
    let code = "local file = io.open('file', 'w') print 'stray'
        file:write((select(2, io.write 'x':flush())))";
    check(code, "lua >&-; cat file", "Bad file descriptor");
    check(code, "lua <&- >&- 2>&-; cat file", "Bad file descriptor");
    #[cfg(target_os = "linux")]
    check(code, "lua >/dev/full; cat file", "No space left on device");
    let failure = "nil\tBad file descriptor\t9\n";
    check("print(io.read())", "lua <&-", failure);
    check("print(io.stderr:write 'x')", "lua 2>&-", failure);
}

#[test]
fn exit_closes_the_main_threads_variables() {
    let define = "local function noting(name, event, action)
            return setmetatable({}, {[event] = function(_, problem)
                print(name, problem) ; (action or type)(0)
            end})
        end
        kept = noting('finalized', '__gc')
        local outer <close> = noting('outer', '__close')";
    for (code, expected) in [
        ("os.exit(3)", "3\n"),
        ("os.exit(3, true)", "outer\tnil\nfinalized\tnil\n3\n"),
        (
            "local inner <close> = noting('inner', '__close', function() error('no', 0) end)
            table.sort({1, 2}, function() os.exit(true, true) end)",
            "inner\tnil\nouter\tno\nfinalized\tnil\n0\n",
        ),
        (
            "coroutine.wrap(function()
                local left <close> = noting('left', '__close') os.exit(4, true)
            end)()",
            "outer\tnil\nfinalized\tnil\n4\n",
        ),
        (
            "local inner <close> = noting('inner', '__close', os.exit) os.exit(5, true)",
            "inner\tnil\n0\n",
        ),
    ] {
        check(&format!("{define} {code}"), "lua; echo $?", expected);
    }
}

#[test]
fn a_last_finalizer_can_exit() {
    for (exit, ending, expected) in [
        ("os.exit(5)", "", "first 5\n"),
        ("os.exit(6, true)", "", "first second 6\n"),
        ("os.exit(0)", "error 'no'", "first 0\n"),
        ("os.exit(7)", "os.exit(2, true)", "first 7\n"),
    ] {
        let code = format!(
            "b = setmetatable({{}}, {{__gc = function() io.write 'second ' end}})
            a = setmetatable({{}}, {{__gc = function() io.write 'first ' {exit} end}}) {ending}"
        );
        check(&code, "lua; echo $?", expected);
    }
}

#[test]
fn unread_input_stays_for_the_next_reader() {
    let from_file = "printf 'a\\nb\\n' >input; { lua; cat; } <input";
    for ending in ["", "os.exit()", "os.exit(0, true)", "error()"] {
        check(&format!("print(io.read()) {ending}"), from_file, "a\nb\n");
    }
    let code = "io.read() io.stdin:flush() os.execute 'cat' print(io.read())";
    check(code, from_file, "b\nnil\n");
    let from_pipe = "printf 'abc\\nd\\n' | lua";
    let code = "io.stdin:setvbuf 'no' print(io.read(2, 'l')) os.execute 'cat'";
    check(code, from_pipe, "ab\tc\nd\n");
    let code = "io.read() print(io.stdin:flush(), io.read())";
    check(code, from_pipe, "true\td\n");
    check("io.read()", "printf 'data\\nprint(2)' | lua -", "2\n");
}

#[test]
fn flushing_a_file_drops_what_was_read_ahead() {
    let code = "local reader = io.open 'file' reader:read(1)
        io.open('file', 'r+'):write 'NEW':close()
        reader:flush() print(reader:read 'a')";
    check(code, "printf old >file; lua", "EW\n");
}

#[test]
fn sigpipe_is_as_the_parent_left_it() {
    let code = "local pipe = io.popen('true', 'w') print(pipe:write(('x'):rep(1 << 21)))";
    check(code, "lua; kill -l $?", "PIPE\n");
    check(code, "trap '' PIPE; lua", "nil\tBroken pipe\t32\n");
    let code = "local command = 'kill -PIPE $$'
        print(select(2, os.execute(command)), (select(2, io.popen(command):close())))";
    check(code, "lua", "signal\tsignal\n");
    check(code, "trap '' PIPE; lua", "exit\texit\n");
    let code = "repeat print() until not io.write 'x':flush() io.open('file', 'w'):write 'went on'";
    check(code, "trap '' PIPE; lua | true; cat file", "went on");
}

#[test]
fn the_keyboard_stops_only_the_command_that_is_executed() {
    let code = "print(os.execute 'kill -QUIT $PPID; kill -INT $PPID $$') for _ = 1, 1e5 do end
        print(pcall(function() io.popen 'kill -INT $PPID':close() while true do end end))
        io.popen 'kill -INT $PPID':close() print 'after a second Ctrl-C'";
    let expected = "nil\tsignal\t2\nfalse\tinterrupted!\nINT\n";
    check(code, "lua; kill -l $?", expected);
}

/// Runs `code`, and presses Ctrl-C once it has printed a line and waits in a system call.
#[cfg(target_os = "linux")]
fn interrupt_wait(mut command: Command) -> Child {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let status = format!("/proc/{}/stat", child.id());
    while !std::fs::read_to_string(&status).unwrap().contains(") S ") {
        std::thread::yield_now();
    }
    crate::support::press_ctrl_c(&child);
    child
}

#[test]
#[cfg(target_os = "linux")]
fn ctrl_c_ends_a_wait() {
    let folder = Folder::new();
    let made = Command::new("mkfifo")
        .arg(folder.path().join("fifo"))
        .status();
    assert!(made.unwrap().success());
    for wait in [
        "io.read()",
        "while true do print 'line' end",
        "io.write(('x'):rep(1 << 21))",
        "io.open 'fifo'",
    ] {
        let mut child = interrupt_wait(folder.command(&["-e", &format!("print() {wait}")]));
        // Both pipes stay open and idle until it has ended.
        let _input = child.stdin.take();
        child.wait().unwrap();
        Ran::from(child.wait_with_output().unwrap()).fails_with(&["interrupted!"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_interrupted_write_sends_no_byte_twice() {
    let code = "print() local n = 0
        local function count() while n < 3e5 do n = n + 1 io.write(n .. '\\n') end end
        assert(not pcall(count)) io.write '\\n-\\n' count()";
    let child = interrupt_wait(perilune(&["-e", code]));
    let ran = Ran::from(child.wait_with_output().unwrap());
    let (before, after) = ran.output.split_once("\n-\n").unwrap();
    let all: String = (1..=300_000).map(|number| format!("{number}\n")).collect();
    assert!(all.starts_with(before) && all.ends_with(after));
    assert!(before.len() + after.len() <= all.len());
}

#[test]
fn one_function_lies_below_every_chunk() {
    let code = "local caller = debug.getinfo(2, 'Sn')
        print(caller.what, caller.name, debug.getinfo(3), debug.traceback():match '[^\\t]*$')";
    let expected = "C\tnil\tnil\t[C]: in ?\n".repeat(2);
    check(code, "echo \"$CODE\" >main.lua; lua main.lua", &expected);
}

#[test]
fn ignoring_the_environment_shows_in_the_registry() {
    let show = "-eprint(debug.getregistry().LUA_NOENV)";
    Ran::of(&mut perilune(&["-E", show])).prints("true\n");
    Ran::of(&mut perilune(&[show])).prints("nil\n");
}
