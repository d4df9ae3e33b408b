//! Keeps `spec/instructions.md` in step with the instruction table. `PERILUNE_UPDATE=1` rewrites it.

use perilune_bytecode::{BinaryOp, CompareOp, Instr, TypeKind, UnaryOp};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../spec/instructions.md");
const END_OF_PROSE: &str = "-->\n";

fn numbering<T: Copy>(name: &str, all: &[T], text: fn(T) -> &'static str) -> String {
    let entry = |(number, &item)| format!("{number} `{}`", text(item).replace('|', "\\|"));
    let entries: Vec<_> = all.iter().enumerate().map(entry).collect();
    format!("| `{name}` | {} |\n", entries.join(", "))
}

fn reference() -> String {
    let mut text = String::from("\n## Numberings\n\nEach is stored in one byte.\n\n");
    text += "| Type | Values |\n| --- | --- |\n";
    text += &numbering("BinaryOp", BinaryOp::ALL, BinaryOp::symbol);
    text += &numbering("UnaryOp", UnaryOp::ALL, UnaryOp::symbol);
    text += &numbering("CompareOp", CompareOp::ALL, CompareOp::symbol);
    text += &numbering("Kind", TypeKind::ALL, TypeKind::name);
    text += "\n## Instructions\n\n| Opcode | Mnemonic | Operands | Meaning |\n| --- | --- | --- | --- |\n";
    for (opcode, row) in Instr::DEFINITIONS.iter().enumerate() {
        let operands = row
            .operands
            .iter()
            .map(|(name, kind)| format!("`{name}: {kind}`"));
        let operands = operands.collect::<Vec<_>>().join(", ");
        text += &format!(
            "| {opcode} | `{}` | {operands} |{} |\n",
            row.mnemonic, row.meaning
        );
    }
    text
}

#[test]
fn the_manual_has_the_instruction_table() {
    let page = std::fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    let (prose, rest) = page.split_once(END_OF_PROSE).unwrap();
    if std::env::var_os("PERILUNE_UPDATE").is_some() {
        std::fs::write(PAGE, [prose, END_OF_PROSE, &reference()].concat()).unwrap();
    } else {
        assert!(rest == reference(), "run this test with PERILUNE_UPDATE=1");
    }
}
