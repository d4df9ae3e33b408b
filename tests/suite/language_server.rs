//! `perilune lsp`, driven over its standard streams.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::Folder;

const UNITS: &str = "-- Something that walks.
record Unit { hp: int, pos: vec3 }
-- Moves it.
function Unit:steer(goal: vec3, dt: float): boolean self.pos = goal return true end
local M = { Unit = Unit }
function M.spawn() return Unit { hp = 1 } end
return M
";

struct Client {
    folder: Folder,
    child: Child,
    output: BufReader<ChildStdout>,
    version: u64,
}

impl Client {
    fn start() -> Self {
        Self::start_in(Folder::new(), &["lsp"])
    }

    fn start_in(folder: Folder, words: &[&str]) -> Self {
        let folder = folder
            .with("my game/units.lua", UNITS)
            .with("my game/ai/plan.lua", "return {}");
        let mut child = folder.command(words).stdin(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut client = Self {
            folder,
            child,
            output,
            version: 0,
        };
        assert_eq!(client.ask("shutdown", json!(null))["code"], -32002);
        let started = client.ask(
            "initialize",
            json!({ "rootUri": client.uri(""), "capabilities": {} }),
        );
        assert_eq!(started["capabilities"]["hoverProvider"], true);
        let item = json!({ "uri": client.uri("main.lua"), "version": 0, "text": "" });
        client.tell("textDocument/didOpen", json!({ "textDocument": item }));
        client
    }

    fn uri(&self, name: &str) -> String {
        let folder = self.folder.path().to_str().unwrap().replace('\\', "/");
        format!(
            "file:///{}/my%20game/{name}",
            folder.trim_start_matches('/')
        )
    }

    fn write(&mut self, text: &str) {
        self.child
            .stdin
            .as_ref()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    fn send(&mut self, body: &str) {
        self.write(&format!("Content-Length: {}\r\n\r\n{body}", body.len()));
    }

    fn tell(&mut self, method: &str, params: Value) {
        self.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string());
    }

    fn receive(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        loop {
            let mut header = String::new();
            (0..2).for_each(|_| _ = self.output.read_line(&mut header));
            let mut body = vec![0; header["Content-Length: ".len()..].trim().parse().unwrap()];
            self.output.read_exact(&mut body).unwrap();
            let message = serde_json::from_slice(&body).unwrap();
            if is_it(&message) {
                return message;
            }
        }
    }

    /// The result, or else the error.
    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(
            &json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": params }).to_string(),
        );
        let answer = self.receive(|message| message["id"] == 7);
        answer.get("error").unwrap_or(&answer["result"]).clone()
    }

    /// Changes `main.lua`, and gives its diagnostics.
    fn change(&mut self, change: Value) -> Vec<Value> {
        self.version += 1;
        let (version, uri) = (self.version, self.uri("main.lua"));
        let item = json!({ "uri": uri, "version": version });
        self.tell(
            "textDocument/didChange",
            json!({ "textDocument": item, "contentChanges": [change] }),
        );
        let note = self.receive(|message| {
            message["params"]["version"] == version && message["params"]["uri"] == uri
        });
        note["params"]["diagnostics"].as_array().unwrap().clone()
    }

    /// Asks about the place that `|` marks in the new text of `main.lua`.
    fn at(&mut self, method: &str, marked: &str, mut params: Value) -> Value {
        let before = marked.split_once('|').unwrap().0;
        self.change(json!({ "text": marked.replacen('|', "", 1) }));
        let column = before.rsplit('\n').next().unwrap().encode_utf16().count();
        params["position"] = json!({ "line": before.matches('\n').count(), "character": column });
        params["range"] = json!({ "start": params["position"], "end": params["position"] });
        params["textDocument"] = json!({ "uri": self.uri("main.lua") });
        self.ask(&format!("textDocument/{method}"), params)
    }
}

fn range(line: u32, start: u32, end: u32) -> Value {
    json!({ "start": { "line": line, "character": start }, "end": { "line": line, "character": end } })
}

const START: &str = "record Unit from 'units'\r\nlocal units, unit = require 'units', Unit {}\r\n";

#[test]
fn diagnostics_follow_edits_in_any_text() {
    let mut client = Client::start();
    let found = client.change(json!({ "text": format!("\u{feff}{START}print('é😀', unit.ph)") }));
    assert_eq!(
        (found.len(), &found[0]["range"], &found[0]["code"]),
        (1, &range(2, 18, 20), &json!("unknown-field"))
    );
    assert_eq!(
        client
            .change(json!({ "range": range(2, 18, 20), "text": "hp" }))
            .len(),
        0
    );

    // What the editor has of another file counts, and the disk again once that is closed.
    let item = json!({ "uri": client.uri("units.lua"), "version": 99, "text": UNITS.replace("Unit", "Walker") });
    let main = client.uri("main.lua");
    for (method, count) in [("textDocument/didOpen", 1), ("textDocument/didClose", 0)] {
        client.tell(method, json!({ "textDocument": item }));
        let note = client.receive(|message| message["params"]["uri"] == main);
        assert_eq!(
            note["params"]["diagnostics"].as_array().unwrap().len(),
            count,
            "{note}"
        );
    }
}

#[test]
fn mistakes_come_with_fixes() {
    let mut client = Client::start();
    for (marked, place, text) in [
        ("print(unit.p|h)", range(2, 11, 13), "hp"),
        ("if unit |!= 1 then end", range(2, 8, 10), "~="),
        ("local flag: b|ool = true", range(2, 12, 16), "boolean"),
        (
            "function f() b|est = 1 return best end",
            range(2, 13, 13),
            "local ",
        ),
        ("require 'ai.p|aln'", range(2, 8, 17), "\"ai.plan\""),
    ] {
        let actions = client.at("codeAction", &format!("{START}{marked}"), json!({}));
        let edit = &actions[0]["edit"]["changes"][client.uri("main.lua")][0];
        assert_eq!(
            *edit,
            json!({ "range": place, "newText": text }),
            "{marked}: {actions}"
        );
    }
}

#[test]
fn half_typed_code_is_completed() {
    let mut client = Client::start();
    for (marked, present, absent) in [
        ("unit.|", "hp pos steer", "spawn end"),
        ("unit:|\nprint(1)", "steer", "hp"),
        ("if units.spawn().p|", "pos", "print"),
        (
            "local function f(speed)\n  local x = unit.pos:le|\n",
            "length",
            "x",
        ),
        ("while (unit.|", "hp", "print"),
        ("units.|", "spawn Unit", "hp"),
        (
            "do local gone end local LIMIT <const> = 1 for index = 1, 2 do print(i|) end",
            "index unit print LIMIT while",
            "gone",
        ),
        ("print(math.|)", "floor pi", "print"),
        ("local u = Unit { p| }", "pos hp", "steer"),
        ("local u: U|", "Unit vec3", "print"),
        ("require 'ai.|'", "plan", "units"),
        ("record U| from 'units'", "Unit", "print"),
        ("record Item from \"|", "units ai", "print"),
        (
            "local C = {} function C:run() self.age = 1 end function C:go() self.| end",
            "run age",
            "hp",
        ),
        (
            "local C = {} function C:run() end local function new() local it = {} return setmetatable(it, C) end new():|",
            "run",
            "hp",
        ),
        ("-- unit.|", "", "hp while"),
    ] {
        let items = client.at("completion", &format!("{START}{marked}"), json!({}));
        let has = |name| {
            items
                .as_array()
                .unwrap()
                .iter()
                .any(|item| item["label"] == name)
        };
        assert!(
            present.split_whitespace().all(has) && !absent.split(' ').any(has),
            "{marked}: {items}"
        );
    }
}

#[test]
fn names_are_described() {
    let mut client = Client::start();
    for (marked, wanted) in [
        (
            "unit:st|eer()",
            "function steer(self, goal: vec3, dt: float): boolean\n```\nMoves it.",
        ),
        (
            "print(U|nit)",
            "record Unit {\n  hp: int,\n  pos: vec3,\n}\n```\nSomething that walks.",
        ),
        ("print(unit.h|p)", "Unit.hp: int"),
        ("local |away = unit.pos * 2", "local away: vec3"),
        (
            "math.flo|or(1)",
            "function floor(x: number): int\n```\nRounds down.",
        ),
    ] {
        let about = client.at("hover", &format!("{START}{marked}"), json!({}));
        assert!(
            about["contents"]["value"]
                .as_str()
                .is_some_and(|text| text.contains(wanted)),
            "{marked}: {about}"
        );
    }
    let help = client.at(
        "signatureHelp",
        &format!("{START}unit:steer(vec3(1, 2, 3), |"),
        json!({}),
    );
    assert_eq!(
        (
            &help["activeParameter"],
            &help["signatures"][0]["parameters"][2]["label"]
        ),
        (&json!(2), &json!([24, 33])),
        "{help}"
    );

    let text =
        format!("{START}local function f(u: Unit) return u.hp end\nprint(units.spawn().hp)|");
    assert_eq!(client.at("inlayHint", &text, json!({})), json!([]));
    let whole = json!({ "textDocument": { "uri": client.uri("main.lua") } });
    let hints = client.ask("textDocument/inlayHint", whole.clone());
    assert_eq!(
        (hints.as_array().unwrap().len(), &hints[0]["position"]),
        (1, &range(3, 22, 22)["end"])
    );
    let tokens = client.ask("textDocument/semanticTokens/full", whole.clone());
    assert_eq!(
        tokens["data"].as_array().unwrap()[..10],
        [0, 7, 4, 5, 1, 1, 6, 5, 0, 1]
    );
    assert_eq!(
        client.ask("textDocument/documentSymbol", whole)[0]["name"],
        "f"
    );
    assert_eq!(
        client.ask("workspace/symbol", json!({ "query": "STR" }))[0]["containerName"],
        "Unit"
    );
}

#[test]
fn names_are_found_and_renamed_across_files() {
    let mut client = Client::start();
    let (main, units) = (client.uri("main.lua"), client.uri("units.lua"));
    let found = client.at(
        "definition",
        &format!("{START}units.spawn():s|teer()"),
        json!({}),
    );
    assert_eq!(found, json!([{ "uri": units, "range": range(3, 14, 19) }]));
    let text = format!("{START}local hp = unit.h|p + unit['hp'] print(hp, ({{ hp = 1 }}).hp)");
    assert_eq!(
        client
            .at("references", &text, json!({}))
            .as_array()
            .unwrap()
            .len(),
        4
    );
    let edits = client.at("rename", &text, json!({ "newName": "health" }));
    let places = |edits: &Value, uri: &str| {
        Vec::from_iter(
            edits["changes"][uri]
                .as_array()
                .unwrap()
                .iter()
                .map(|edit| edit["range"].clone()),
        )
    };
    assert_eq!(places(&edits, &main), [range(2, 16, 18), range(2, 27, 29)]);
    assert_eq!(places(&edits, &units), [range(1, 14, 16), range(5, 33, 35)]);
    let edits = client.at(
        "rename",
        &format!("{START}local u: Un|it = units.Unit {{}}"),
        json!({ "newName": "Walker" }),
    );
    assert_eq!(
        (places(&edits, &main).len(), places(&edits, &units).len()),
        (4, 5)
    );
    for (marked, name) in [
        ("pr|int(1)", "say"),
        ("print(unit.h|p)", "pos"),
        ("print(un|it)", "end"),
        ("print(un|it, units)", "units"),
    ] {
        assert_eq!(
            client.at(
                "rename",
                &format!("{START}{marked}"),
                json!({ "newName": name })
            )["code"],
            -32803,
            "{marked}"
        );
    }
}

#[test]
fn a_malformed_message_gets_an_error_and_the_server_goes_on() {
    let mut client = Client::start();
    for text in [
        "Content-Length: 3\r\n\r\n{]}",
        "Content-Length: 2\r\n\r\n{}",
        "nonsense\r\n\r\n",
        "Content-Length: 99999999999999\r\n\r\n{}",
    ] {
        client.write(text);
        assert_eq!(
            client.receive(|message| message.get("error").is_some())["error"]["code"],
            -32700
        );
    }
    assert_eq!(
        client.ask("textDocument/hover", json!({ "position": 1 }))["code"],
        -32602
    );
    assert_eq!(client.ask("textDocument/dance", json!({}))["code"], -32601);
    client.tell("textDocument/didChange", json!([1]));

    // Every request has an answer at every place of a program that is cut off anywhere.
    let whole = format!(
        "{START}record B : Unit {{ hp = 2, é: [[int]] }}\nfor _, u: B in ipairs {{}} do u.pos += unit:steer('a') end"
    );
    for (at, _) in whole.char_indices().step_by(3) {
        for method in [
            "completion",
            "hover",
            "signatureHelp",
            "definition",
            "references",
            "codeAction",
        ] {
            let answer = client.at(method, &format!("{}|", &whole[..at]), json!({}));
            assert_eq!(answer.get("code"), None, "{method} at {at}");
        }
    }
    assert_eq!(client.ask("shutdown", json!(null)), json!(null));
    client.tell("exit", json!(null));
    assert_eq!(client.child.wait().unwrap().code(), Some(0));
}

#[test]
fn layouts_and_definitions_are_followed_as_they_are_saved() {
    let folder = Folder::new()
        .with("engine.lua", "record Ship { hp: int }")
        .with("api/a.lua", "function spawn() end");
    let mut client = Client::start_in(
        folder,
        &["lsp", "--layouts", "engine.lua", "--definitions", "api"],
    );
    let text = json!({ "text": "local ship: Ship, base: Base = Ship {}, Base {}\nprint(ship.fuel, base, despawn)" });
    assert_ne!(client.change(text.clone()).len(), 0);
    let save = |client: &Client, name, text| {
        std::fs::write(client.folder.path().join(name), text).unwrap()
    };
    save(
        &client,
        "engine.lua",
        "record Ship { hp: int, fuel: float } record Base {}",
    );
    save(&client, "api/b.lua", "function despawn() end");
    client.change(text.clone());
    assert_eq!(client.change(text.clone()), [] as [Value; 0]);

    save(&client, "engine.lua", "record Ship {");
    client.tell("textDocument/didSave", json!({}));
    let warning = client.receive(|message| message["method"] == "window/showMessage");
    assert!(
        warning["params"]["message"]
            .as_str()
            .unwrap()
            .contains("engine.lua"),
        "{warning}"
    );
    assert_eq!(client.change(text), [] as [Value; 0]);
}

#[test]
fn a_mod_has_a_mods_globals_and_its_dependencies() {
    let manifest = "name = 'game'\nversion = '1.0'\n";
    let folder = Folder::new()
        .with("my game/mod.toml", manifest)
        .with("my game/main.lua", "")
        .with("other/mod.toml", "name = 'base'\nversion = '1.0'")
        .with("other/main.lua", "return { heal = function() end }");
    let mut client = Client::start_in(folder, &["lsp"]);
    assert_eq!(
        client.change(json!({ "text": "io.write 'hello'" })).len(),
        1
    );
    let path = client.folder.path().join("my game/mod.toml");
    std::fs::write(path, format!("{manifest}dependencies = ['base >=1']")).unwrap();
    let changes = json!({ "changes": [{ "uri": client.uri("mod.toml"), "type": 2 }] });
    client.tell("workspace/didChangeWatchedFiles", changes);
    for (marked, wanted) in [("require 'b|'", "base"), ("require('base').|", "heal")] {
        let items = client.at("completion", marked, json!({}));
        assert!(
            items
                .as_array()
                .unwrap()
                .iter()
                .any(|item| item["label"] == wanted),
            "{marked}: {items}"
        );
    }
}
