//! Each rule of the verifier, broken.

mod common;

use common::{RETURN, module};
use perilune_bytecode::Count::{Fixed, Open};
use perilune_bytecode::Instr::*;
use perilune_bytecode::{
    Capture, Child, Const, Constant, Function, Instr, Local, MAX_REGISTERS, MAX_SHAPE_NAMES,
    MAX_UPVALUES, Module, Reg, Rule, Shape, Src, StrConst, Target, Text, Upvalue,
};

/// Leaves V18 and V19, which are checked last, to `broken_with_live`.
fn broken_by(code: &[Instr]) -> Option<Rule> {
    let rule = module(code).verify().err().map(|error| error.rule);
    rule.filter(|rule| !matches!(rule, Rule::Unset | Rule::Unclosed))
}

/// Each instruction comes with its count of live registers. There are two parameters, and the child
/// captures the second.
fn broken_with_live(rows: &[(u16, Instr)]) -> Option<Rule> {
    let (live, code): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
    let mut module = module(&code);
    module.functions[0].params = 2;
    module.functions[0].live = [live, vec![0]].concat();
    module.functions[1].captures = vec![Capture::Register(Reg(1))];
    module.verify().err().map(|error| error.rule)
}

fn copy(dst: u16, src: u16) -> Instr {
    Move {
        dst: Reg(dst),
        src: Src::Reg(Reg(src)),
    }
}

fn call(func: u16, args: u16, results: u16) -> Instr {
    Call {
        func: Reg(func),
        args: Fixed(args),
        results: Fixed(results),
    }
}

fn give(first: u16, count: u16, close: bool) -> Instr {
    Return {
        first: Reg(first),
        count: Fixed(count),
        close,
    }
}

fn broken_after(change: impl FnOnce(&mut Function)) -> Option<Rule> {
    let mut module = module(&[]);
    change(&mut module.functions[0]);
    module.verify().err().map(|error| error.rule)
}

fn generic_loop(base: u16, vars: u16) -> [Instr; 3] {
    let base = Reg(base);
    [
        IterPrep {
            base,
            target: Target(1),
        },
        IterCall { base, vars },
        IterLoop {
            base,
            body: Target(1),
        },
    ]
}

#[test]
fn v1_frame() {
    assert_eq!(broken_after(|f| f.params = 9), Some(Rule::Frame));
    assert_eq!(broken_after(|f| f.registers = MAX_REGISTERS as u16), None);
    assert_eq!(
        broken_after(|f| f.registers = MAX_REGISTERS as u16 + 1),
        Some(Rule::Frame)
    );
}

#[test]
fn v2_register() {
    // Each with the highest register that it may start from.
    type Case = (fn(Reg) -> Instr, u16);
    let cases: [Case; 14] = [
        (
            |dst| Move {
                dst,
                src: Src::Reg(Reg(0)),
            },
            7,
        ),
        (
            |reg| Move {
                dst: Reg(0),
                src: Src::Reg(reg),
            },
            7,
        ),
        (|dst| LoadNil { dst, count: 3 }, 5),
        (
            |dst| GetMethod {
                dst,
                object: Reg(0),
                key: StrConst(0),
            },
            6,
        ),
        (
            |first| InitList {
                table: Reg(0),
                first,
                count: Fixed(2),
                offset: 0,
            },
            6,
        ),
        (
            |first| Concat {
                dst: Reg(0),
                first,
                count: 2,
            },
            6,
        ),
        (
            |func| Call {
                func,
                args: Fixed(2),
                results: Fixed(0),
            },
            5,
        ),
        (
            |func| Call {
                func,
                args: Fixed(0),
                results: Fixed(4),
            },
            4,
        ),
        (
            |func| TailCall {
                func,
                args: Fixed(1),
                close: false,
            },
            6,
        ),
        (
            |first| Return {
                first,
                count: Fixed(0),
                close: false,
            },
            8,
        ),
        (
            |base| ForPrep {
                base,
                exit: Target(1),
            },
            4,
        ),
        (
            |base| ForLoop {
                base,
                body: Target(0),
            },
            4,
        ),
        (
            |dst| Vararg {
                dst,
                count: Fixed(2),
            },
            6,
        ),
        (|from| Close { from }, 7),
    ];
    for (instr, highest) in cases {
        assert_eq!(broken_by(&[instr(Reg(highest))]), None);
        assert_eq!(broken_by(&[instr(Reg(highest + 1))]), Some(Rule::Register));
        assert_eq!(broken_by(&[instr(Reg(u16::MAX))]), Some(Rule::Register));
    }
    assert_eq!(broken_by(&generic_loop(1, 3)), None);
    assert_eq!(broken_by(&generic_loop(1, 4)), Some(Rule::Register));
    assert_eq!(broken_by(&generic_loop(2, 1)), Some(Rule::Register));
}

#[test]
fn v3_index() {
    let dst = Reg(0);
    for instr in [
        Move {
            dst,
            src: Src::Const(Const(4)),
        },
        GetUpvalue {
            dst,
            upvalue: Upvalue(1),
        },
        NewTable {
            dst,
            shape: Shape(1),
            items: 0,
        },
        Closure {
            dst,
            child: Child(1),
        },
    ] {
        assert_eq!(broken_by(&[instr]), Some(Rule::Index));
    }
}

#[test]
fn v4_name() {
    for key in [StrConst(1), StrConst(9)] {
        assert_eq!(
            broken_by(&[GetField {
                dst: Reg(0),
                table: Reg(0),
                key
            }]),
            Some(Rule::Name)
        );
        assert_eq!(broken_after(|f| f.shapes[0].push(key)), Some(Rule::Name));
    }
}

#[test]
fn v5_shape() {
    let same_text = |f: &mut Function| {
        f.constants[1] = f.constants[0].clone();
        f.shapes[0].push(StrConst(1));
    };
    let too_large = |f: &mut Function| {
        let names = 0..=MAX_SHAPE_NAMES as u32;
        f.constants = names
            .clone()
            .map(|name| Constant::Str(name.to_le_bytes()[..].into()))
            .collect();
        f.shapes[0] = names.map(StrConst).collect();
    };
    assert_eq!(broken_after(same_text), Some(Rule::Shape));
    assert_eq!(broken_after(too_large), Some(Rule::Shape));
}

#[test]
fn v6_target() {
    let (base, target) = (Reg(0), Target(0));
    for instr in [
        Jump { target: Target(2) },
        ForPrep { base, exit: target },
        IterPrep { base, target },
    ] {
        assert_eq!(broken_by(&[instr]), Some(Rule::Target));
    }
}

#[test]
fn v7_code() {
    assert_eq!(broken_after(|f| f.code.clear()), Some(Rule::Code));
    assert_eq!(
        broken_after(|f| f.code[0] = Close { from: Reg(0) }),
        Some(Rule::Code)
    );
}

#[test]
fn v8_open_run() {
    let producer = Vararg {
        dst: Reg(2),
        count: Open,
    };
    let call = |func| Call {
        func: Reg(func),
        args: Open,
        results: Fixed(0),
    };
    let give = |first| Return {
        first: Reg(first),
        count: Open,
        close: false,
    };
    assert_eq!(broken_by(&[producer, call(1), producer, give(2)]), None);
    let jump = Jump { target: Target(2) };
    for code in [
        &[producer][..],
        &[call(1)],
        &[producer, call(2)],
        &[producer, give(3)],
        &[jump, producer, give(2)],
    ] {
        assert_eq!(broken_by(code), Some(Rule::OpenRun));
    }
}

#[test]
fn v9_generic_loop() {
    let [prep, call, step] = generic_loop(0, 1);
    let other = generic_loop(1, 1)[2];
    let jump = Jump { target: Target(2) };
    for code in [
        &[prep][..],
        &[call],
        &[step],
        &[call, other],
        &[jump, call, step],
        &generic_loop(0, 0),
    ] {
        assert_eq!(broken_by(code), Some(Rule::GenericLoop));
    }
}

#[test]
fn v10_vararg() {
    let mut module = module(&[Vararg {
        dst: Reg(0),
        count: Fixed(1),
    }]);
    module.functions[0].is_vararg = false;
    let message = module.verify().unwrap_err().to_string();
    assert_eq!(
        message,
        "function takes no extra arguments (rule V10, function 0, instruction 0)"
    );
}

#[test]
fn v11_concat() {
    assert_eq!(
        broken_by(&[Concat {
            dst: Reg(0),
            first: Reg(0),
            count: 1
        }]),
        Some(Rule::Concat)
    );
}

#[test]
fn v12_live() {
    assert_eq!(broken_after(|f| f.code.push(RETURN)), Some(Rule::Live));
    assert_eq!(broken_after(|f| f.live[0] = 9), Some(Rule::Live));
}

#[test]
fn v13_tree() {
    for children in [vec![], vec![0, 1], vec![1, 1], vec![1, 2]] {
        assert_eq!(broken_after(|f| f.children = children), Some(Rule::Tree));
    }
    assert_eq!(Module::default().verify().unwrap_err().rule, Rule::Tree);
}

#[test]
fn v14_capture() {
    for capture in [Capture::Register(Reg(8)), Capture::Upvalue(Upvalue(1))] {
        assert_eq!(broken_after(|entry| entry.captures[0] = capture), None);
        let mut module = module(&[]);
        module.functions[1].captures[0] = capture;
        assert_eq!(module.verify().unwrap_err().rule, Rule::Capture);
    }
    assert_eq!(
        broken_after(|f| f.captures = f.captures.repeat(MAX_UPVALUES + 1)),
        Some(Rule::Capture)
    );
}

#[test]
fn v15_debug() {
    assert_eq!(broken_after(|f| f.debug.lines.push(1)), Some(Rule::Debug));
    assert_eq!(
        broken_after(|f| f.debug.upvalue_names = vec![Text::default(); 2]),
        Some(Rule::Debug)
    );
    for (reg, start, end) in [(8, 0, 1), (0, 1, 0), (0, 0, 2)] {
        let local = Local {
            name: Text::default(),
            reg: Reg(reg),
            start,
            end,
        };
        assert_eq!(
            broken_after(|f| f.debug.locals.push(local)),
            Some(Rule::Debug)
        );
    }
}

#[test]
fn v18_unset() {
    let skip = JumpIf {
        src: Reg(0),
        when: true,
        target: Target(2),
    };
    let extra = Vararg {
        dst: Reg(3),
        count: Open,
    };
    let give_all = Return {
        first: Reg(0),
        count: Open,
        close: false,
    };
    assert_eq!(
        broken_with_live(&[(2, copy(2, 0)), (3, call(1, 1, 3)), (4, give(0, 4, false))]),
        None
    );
    for rows in [
        &[(3, copy(0, 0))][..],
        &[(2, copy(0, 2))],
        &[(2, copy(3, 0)), (4, copy(0, 3))],
        &[(2, call(1, 1, 0))],
        &[(2, call(0, 1, 1)), (2, copy(0, 1))],
        &[(2, give(1, 2, false))],
        &[(2, skip), (2, copy(2, 0)), (3, copy(0, 2))],
        &[(2, extra), (2, give_all)],
        &[(
            2,
            ForPrep {
                base: Reg(0),
                exit: Target(1),
            },
        )],
        &[
            (
                2,
                Concat {
                    dst: Reg(0),
                    first: Reg(0),
                    count: 2,
                },
            ),
            (2, copy(0, 1)),
        ],
    ] {
        assert_eq!(broken_with_live(rows), Some(Rule::Unset), "{rows:?}");
    }
}

#[test]
fn v19_unclosed() {
    let close = |from| Close { from: Reg(from) };
    let skip = JumpIf {
        src: Reg(0),
        when: true,
        target: Target(3),
    };
    let nil = Src::Const(Const(3));
    for opener in [
        Closure {
            dst: Reg(0),
            child: Child(0),
        },
        MarkClose { reg: Reg(1) },
        RefLocal {
            dst: Reg(0),
            local: Reg(1),
            ty: perilune_bytecode::Type::ANY,
            record: nil,
        },
    ] {
        let broken = |rest: &[_]| broken_with_live(&[&[(2, opener)], rest].concat());
        assert_eq!(broken(&[(2, close(0)), (2, call(0, 1, 0))]), None);
        assert_eq!(
            broken(&[(2, copy(2, 0)), (3, call(2, 0, 0)), (2, give(0, 0, true))]),
            None
        );
        for rest in [
            &[(2, give(0, 0, false))][..],
            &[(2, call(1, 0, 1)), (2, close(0))],
            &[(1, copy(1, 0)), (2, close(0))],
            &[(2, close(2))],
            &[(2, skip), (2, close(0))],
            &[(
                2,
                TailCall {
                    func: Reg(0),
                    args: Fixed(0),
                    close: false,
                },
            )],
        ] {
            assert_eq!(broken(rest), Some(Rule::Unclosed), "{rest:?}");
        }
    }
}
