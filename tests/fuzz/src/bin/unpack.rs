//! `string.unpack` and its relatives survive anything, and agree on sizes.
#![no_main]

const SCRIPT: &str = r#"
local format, offset, data = ...
pcall(string.unpack, format, data, (offset:byte() or 129) - 128)
pcall(string.pack, format, data, #data, offset)
local fixed, size = pcall(string.packsize, format)
local values = table.pack(pcall(string.unpack, format, data))
if values[1] then
  local used = values[values.n] - 1
  assert(used <= #data and (not fixed or used == size))
  local packed, bytes = pcall(string.pack, format, table.unpack(values, 2, values.n - 1))
  assert(not packed or #bytes == used)
end
"#;

libfuzzer_sys::fuzz_target!(|input: &[u8]| perilune_fuzz::check(SCRIPT, input));
