//! `string.format` survives anything, and `%q` reads back as the same value.
#![no_main]

const SCRIPT: &str = r#"
local format, bits, text = ...
bits = bits .. ("\0"):rep(8)
for _, value in ipairs { text, ("j"):unpack(bits), ("n"):unpack(bits), true } do
  pcall(string.format, format, value, value, value, value)
  local read = assert(load("return " .. ("%q"):format(value)))()
  assert(read == value or (read ~= read and value ~= value))
end
"#;

libfuzzer_sys::fuzz_target!(|input: &[u8]| perilune_fuzz::check(SCRIPT, input));
