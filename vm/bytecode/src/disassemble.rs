//! Listings of stored code.

use crate::instr::Operand;
use crate::number::{self, Number};
use crate::{
    Capture, Constant, Count, FieldDefault, Function, Instr, Module, RecordDecl, Src, StrConst,
};
use std::collections::HashMap;

/// Lists every function: a row has the position, `[line]`, mnemonic and operands.
pub fn disassemble(module: &Module) -> String {
    disassemble_with_source(module, b"")
}

/// Like [`disassemble`], with each line of `text`, the module's source, before its instructions.
pub fn disassemble_with_source(module: &Module, text: &[u8]) -> String {
    disassemble_decorated(module, text, &|_, _, row| row)
}

/// Like [`disassemble_with_source`]. `decorate` gets each function, position and row.
pub fn disassemble_decorated(
    module: &Module,
    text: &[u8],
    decorate: &dyn Fn(usize, usize, String) -> String,
) -> String {
    let lines = source_lines(text);
    let listings = module.functions.iter().enumerate().map(|(index, function)| {
        let Function { params, registers, first_line, last_line, .. } = function;
        let source = printable(&module.short_source(index as u32));
        let extra = if function.is_vararg { "+" } else { "" };
        format!(
            "function f{index} <{source}:{first_line}-{last_line}> params={params}{extra} registers={registers}\n{}{}",
            variables(function),
            code(function, &lines, &|pc, row| decorate(index, pc, row)),
        )
    });
    listings.collect::<Vec<_>>().join("\n")
}

/// The code of one function among its [`source_lines`]. `decorate` gets each position and its row.
pub fn list_function(
    function: &Function,
    lines: &[&[u8]],
    decorate: &dyn Fn(usize, String) -> String,
) -> String {
    code(function, lines, decorate)
}

/// CR, LF, CRLF and LFCR are each one break.
pub fn source_lines(mut text: &[u8]) -> Vec<&[u8]> {
    let mut lines = Vec::new();
    while !text.is_empty() {
        let end = text.iter().position(|byte| matches!(byte, b'\r' | b'\n'));
        let (line, rest) = text.split_at(end.unwrap_or(text.len()));
        lines.push(line.trim_ascii());
        text = match rest {
            [b'\r', b'\n', rest @ ..] | [b'\n', b'\r', rest @ ..] | [_, rest @ ..] | rest => rest,
        };
    }
    lines
}

/// The start of `bytes`, with nothing that would steer a terminal.
fn printable(bytes: &[u8]) -> String {
    const SHOWN: usize = 100;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN)]);
    text.replace(char::is_control, " ") + if bytes.len() > SHOWN { "..." } else { "" }
}

fn variables(function: &Function) -> String {
    let upvalues = function
        .captures
        .iter()
        .enumerate()
        .map(|(index, capture)| {
            let name = upvalue(function, index);
            match capture {
                Capture::Register(reg) => format!("  upvalue {name} from r{}\n", reg.0),
                Capture::Upvalue(outer) => format!("  upvalue {name} from u{}\n", outer.0),
            }
        });
    let locals = function.debug.locals.iter().map(|local| {
        format!(
            "  local r{}:{} @{}..{}\n",
            local.reg.0,
            local.name.escape_ascii(),
            local.start,
            local.end
        )
    });
    upvalues.chain(locals).collect()
}

fn code(
    function: &Function,
    lines: &[&[u8]],
    decorate: &dyn Fn(usize, String) -> String,
) -> String {
    let (mut out, mut shown) = (String::new(), None);
    let mut constructors = HashMap::new();
    for (pc, instr) in function.code.iter().enumerate() {
        if let Some(line) = function.line_at(pc)
            && shown.replace(line) != Some(line)
            && let Some(text) = lines.get((line as usize).wrapping_sub(1))
        {
            out += &format!("  -- {line}: {}\n", printable(text));
        }
        let line = function
            .line_at(pc)
            .map_or("[-]".into(), |line| format!("[{line}]"));
        let mut row = format!("{pc:6} {line:>6}  {:<11}", instr.mnemonic());
        instr.for_each_operand(|field, value| {
            // Packed data is not for reading.
            if field != "data" {
                row.push(' ');
                row += &operand(function, field, value);
            }
        });
        match *instr {
            Instr::NewTable { dst, shape, .. } => {
                constructors.insert(dst, function.shapes.get(shape.0 as usize));
            }
            Instr::InitSlot { table, slot, .. } => {
                let shape = constructors.get(&table).copied().flatten();
                if let Some(&name) = shape.and_then(|names| names.get(usize::from(slot))) {
                    row += &format!(" ; {}", constant(function, name.0));
                }
            }
            _ => {}
        }
        out += decorate(pc, row).trim_end();
        out.push('\n');
    }
    out
}

fn operand(function: &Function, field: &str, operand: Operand) -> String {
    match operand {
        Operand::Reg(reg) | Operand::Src(Src::Reg(reg)) => format!("r{}", reg.0),
        Operand::Src(Src::Const(index)) => constant(function, index.0),
        Operand::Name(index) => constant(function, index.0),
        Operand::Upvalue(index) => upvalue(function, index.0.into()),
        Operand::Target(target) => format!("@{}", target.0),
        Operand::Shape(index) => {
            let names = function.shapes.get(index.0 as usize).into_iter().flatten();
            let names: Vec<_> = names
                .map(|&StrConst(name)| constant(function, name))
                .collect();
            format!("{{{}}}", names.join(", "))
        }
        Operand::Child(index) => function
            .children
            .get(index.0 as usize)
            .map_or("f?".into(), |child| format!("f{child}")),
        Operand::Decl(index) => function
            .records
            .get(index.0 as usize)
            .map_or("d?".into(), |decl| declaration(function, decl)),
        Operand::Type(ty) => ty.to_string(),
        Operand::Count(Count::Open) => format!("{field}=open"),
        Operand::Count(Count::Fixed(value)) | Operand::Short(value) => format!("{field}={value}"),
        Operand::Long(value) => format!("{field}={value}"),
        Operand::Flag(value) => format!("{field}={value}"),
        Operand::Binary(op) => op.symbol().into(),
        Operand::Unary(op) => op.symbol().into(),
        Operand::Compare(op) => op.symbol().into(),
    }
}

fn declaration(function: &Function, decl: &RecordDecl) -> String {
    let fields = decl.fields.iter().map(|field| {
        let default = match field.default {
            FieldDefault::None => "",
            FieldDefault::Value => " = value",
            FieldDefault::Thunk => " = thunk",
        };
        if field.is_override {
            return constant(function, field.name.0) + default;
        }
        let mark = if field.is_transient {
            " <transient>"
        } else {
            ""
        };
        format!(
            "{}: {}{default}{mark}",
            constant(function, field.name.0),
            field.ty
        )
    });
    let fields = fields.collect::<Vec<_>>().join(", ");
    let parent = if decl.has_parent { " : parent" } else { "" };
    let mark = if decl.is_sealed { " <sealed>" } else { "" };
    format!(
        "{}{parent}{mark} {{{fields}}}",
        constant(function, decl.name.0)
    )
}

fn upvalue(function: &Function, index: usize) -> String {
    match function.debug.upvalue_names.get(index) {
        Some(name) => format!("u{index}:{}", name.escape_ascii()),
        None => format!("u{index}"),
    }
}

fn constant(function: &Function, index: u32) -> String {
    const SHOWN: usize = 60;
    match function.constants.get(index as usize) {
        None => format!("k{index}?"),
        Some(Constant::Nil) => "nil".into(),
        Some(Constant::Bool(value)) => value.to_string(),
        Some(Constant::Int(int)) => int.to_string(),
        Some(&Constant::Float(float)) => {
            let mut text = Vec::new();
            number::write(Number::Float(float), &mut text);
            text.escape_ascii().to_string()
        }
        Some(Constant::Str(bytes)) if bytes.len() > SHOWN => {
            format!("\"{}\"...", bytes[..SHOWN].escape_ascii())
        }
        Some(Constant::Str(bytes)) => format!("\"{}\"", bytes.escape_ascii()),
    }
}
