//! The pattern functions survive anything, and agree with each other.
#![no_main]

const SCRIPT: &str = r#"
local pattern, replacement, subject = ...
local start = (replacement:byte(-1) or 129) - 128
pcall(string.gsub, subject, pattern, replacement)
pcall(string.gsub, subject, pattern, function(...) return (select(-1, ...)) end)
pcall(function() for _ in subject:gmatch(pattern, start) do end end)
local matched, capture = pcall(string.match, subject, pattern, start)
local searched, first, last = pcall(string.find, subject, pattern, start)
if matched and searched then
  assert((capture == nil) == (first == nil))
  assert(not first or (first >= 1 and last >= first - 1 and last <= #subject))
end
local replaced, same = pcall(string.gsub, subject, pattern, "%0")
assert(not replaced or same == subject)
"#;

libfuzzer_sys::fuzz_target!(|input: &[u8]| perilune_fuzz::check(SCRIPT, input));
