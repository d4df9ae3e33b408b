//! The code for each construct, as disassembly.

mod common;

use perilune_bytecode::disassemble;
use perilune_compiler::OptLevel::{self, O0, O1, O2};

fn check(name: &str, levels: &[OptLevel], source: &str) {
    let mut text = source.to_owned();
    for &level in levels {
        text += &format!(
            "\n\n==== {level:?}\n{}",
            disassemble(&common::compile(source, level).unwrap())
        );
    }
    insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!(name, text) });
}

macro_rules! listings {
    ($($name:ident $levels:tt $source:literal)*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name), &$levels, $source);
        }
    )*};
}

listings! {
    operands_are_used_in_place [O0] "\
local a, b = ...
a = a * 2 + b
b = -a
a = a .. 'x' .. b
b = 1 > a
return (a + b) / (a - b)"

    conditions_are_jumps [O0] "\
local a, b, c = ...
if a and not b or c >= 1 then f() elseif a ~= nil then g() else h() end
c = c or 10
return a < b and 'less' or b"

    calls_and_open_runs [O0] "\
local a, b, c = f(...)
a:method(1, g())
a.b.c 'text'
return f((g()), ...)"

    constructors_fill_slots [O0] "\
local key <const> = 'z'
local a = { x = 1, ['y'] = 2, [key] = 3, x = 4, [f] = 5, 'item', f() }
return { x = a, y = a, z = a }, {}"

    assignment_stores_right_to_left [O0] "\
local t, i = ...
t[i], i = i, i + 1
t.x, t = f()
return function() t[f()], t.y, t = 1, 2, 3 end"

    loops [O0, O2] "\
local n = ...
while n > 0 do n = n - 1 end
for i = 1, n do if i == 3 then break end end
repeat local done = f() until done"

    every_exit_closes [O1] "\
for k, v in pairs(t) do
  if k then break end
  if v then goto out end
  if f then return f() end
end
::out::
repeat
  local x <close> = f()
  if x then goto continue end
  g(function() return x end)
  ::continue::
until x"

    a_block_ends_before_its_last_label [O0] "\
while f() do
  if g() then goto continue end
  local x = 1
  h(function() return x end)
  ::continue::
end"

    unreachable_code_goes [O0, O1] "\
local debugging <const> = false
if debugging then f() end
if 1 < 2 then g(1 / 0) else h() end"

    only_constants_are_folded [O2] "\
local gravity <const> = 9.5
local step = 1
return gravity / 2 + step"

    a_local_environment [O0] "\
local _ENV = {}
x = y
function a.b:c(...) return self end"
}
