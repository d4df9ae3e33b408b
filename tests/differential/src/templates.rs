//! The grammar of generated programs: Lua with these marks in it.
//!
//! | Mark | Becomes |
//! | --- | --- |
//! | `$I`, `$i` | An expression of a kind; in lower case, one without parts |
//! | `$P`, `$W`, `$H` | A block that runs once, up to 6 times, up to 50 times |
//! | `$D` | A block without loops, for a function that may be called from anywhere |
//! | `$T`, `$M`, `$R` | One of [`LOOPS`], [`MUTATIONS`] or [`RISKY`] |
//! | `@I`, `@I0` | An assignable variable of a kind; with a digit, `?0` repeats it |
//! | `?0` | A new name, the same throughout the template |
//! | `!I0`, `!i0` | Nothing, but `?0` is now a variable of that kind; lower case is read-only |
//! | `«`, `»` | Nothing, but variables declared between them go out of scope |
//! | `⟦a¦b⟧` | `a` for Perilune, and `b`, which means the same, for Lua |
//! | Words between backticks | One of the words |
//!
//! The kinds are `I` integer, `N` integer or float, `Z` number that is no constant zero, `S` short
//! string, `B` boolean, `A` anything, `O` object, `C` class, `L` non-empty list of numbers and `F`
//! function from a number to a number and more.
//!
//! What Lua leaves open must not show. So expressions assign nothing, an assignment has distinct
//! targets, `#` meets no holes, `pairs` only counts, and a float passes through `finite` before it
//! becomes text. Nothing subtracts a constant zero, for which the reference turns -0.0 into 0.0.

pub const VARIABLES: &str = "\
local ?0, ?1, ?2, ?3 = `0 1 -7 100`, `0.5 3 -2.25`, 'seed', `true false`!I0!N1!S2!B3
local ?4, ?5, ?6 = `nil 1 'text'`, new(`A B C`, 1, 2.5), {1, 2.5, 3}!A4!O5!L6
";

pub const SECTION: &str = "\
«section(function(?0, ?1, ?2, ...)!I0!N1!A2
local ?3, ?4, ?5, ?6, ?7 = $I, $N, $S, $O, $L!I3!N4!S5!O6!L7
$P
$T
$P
$T
emit(?0, ?1, ?2, ?3, ?4, ?5, ?6.x, ?6.y, ?6.hp, #?7, ?7[1], G1, G2, ...)
end,» $I, $N, $A, $A)
";

pub const ENDING: &str = "emit($i, $n, $s, $b, $a)\nfinish()\n";

/// The templates of a kind: those without parts, and those with.
pub fn expressions(kind: char) -> (&'static [&'static str], &'static [&'static str]) {
    match kind {
        'I' => (INTEGER_LEAVES, INTEGERS),
        'N' => (NUMBER_LEAVES, NUMBERS),
        'Z' => (&["`1 2 (-3) 127 128 0.5 2.0`", "@N", "@I", "@O.x"], &[]),
        'S' => (STRING_LEAVES, STRINGS),
        'B' => (&["`true false`"], BOOLEANS),
        'A' => (ANY_LEAVES, ANY),
        'O' => (&["@O", "pool[`1 2 3 4 5`]"], OBJECTS),
        'C' => (&["`A B C D`"], &[]),
        'L' => (&["@L"], LISTS),
        'F' => (&["`spread nothing_more callable`"], &[]),
        _ => panic!("no template may ask for the kind {kind}"),
    }
}

const INTEGER_LEAVES: &[&str] = &[
    "`0 1 2 3 4 5 7 10`",
    "`1 2 (-1) (-2) 63 64 (-64) 127 128 255 256 (-129) 32767 32768 65536`",
    "`0x7fffffff 0x80000000 (-0x80000001) 9007199254740993 math.maxinteger math.mininteger`",
    "tick",
];

const INTEGERS: &[&str] = &[
    "($I `+ - *` $I)",
    "($I `+ - *` $i)",
    "($i * $i + $I)",
    "($I `& | ~ << >>` $I)",
    "($I `// %` `2 3 8 (-1) (-4) 1000`)",
    "($I `// %` ($I | 1))",
    "(`- ~` $I)",
    "#`$S $L`",
    "($B and $I or $I)",
    "math.`min max`($I, $I)",
    "math.`abs floor ceil`($I)",
    "math.`floor ceil`(finite($N))",
    "(math.tointeger($N) or $i)",
    "($S:byte(`1 -1 2 $i`) or 0)",
    "string.len($S)",
    "select('#', $A, `$A table.unpack($l) void()`)",
    "count($O)",
];

const NUMBER_LEAVES: &[&str] = &[
    "$i",
    "`0.0 0.5 1.0 2.0 (-1.5) 0.1 3.75 100.0`",
    "`(-0.0) 1e308 5e-324 (2^53) (2^63) (-2^63) math.huge (-math.huge) (0/0)`",
    "`G1 G2`",
    "@O.`x y hp`",
];

const NUMBERS: &[&str] = &[
    "$I",
    "($N `+ * /` $N)",
    "($N `+ *` $n)",
    "($N - $Z)",
    "($n * $n + $n * $n)",
    "($o.x + $o.y * $n)",
    "($N `// %` `2 (-3) 0.5 (-2.5) math.huge`)",
    "($N `// %` ($N + 0.0))",
    "(($N) ^ `2 0.5 (-1) 3 $n`)",
    "(- $N)",
    "($B and $N or $N)",
    "math.`abs floor ceil sqrt sin cos`($N)",
    "math.`min max`($N, `$N $n,$n`)",
    "math.fmod($N, `3 (-2) 0.75`)",
    "(`'10' '0x10' '2.5' '1e1'` `+ *` $N)",
    "$O.`x y hp`",
    "$O[`'x' 'hp' fields[tick%3+1]`]",
    "$O:get($N)",
    "$o.stats.speed",
    "($O `+ - * / % // ^ & | << ..` `$o $n`)",
    "($n `+ - * / ~ >> ..` $O)",
    "(`- ~ #` $O)",
    "$O($N)",
    "$l[1]",
    "($L[`$i 2 3 2.0 tick%8`] or $n)",
    "(select(`1 2 -1`, $N, $N))",
    "(tonumber($S) or $n)",
];

const STRING_LEAVES: &[&str] = &[
    "(`'' 'a' 'x' 'hp' 'name' '10' '-0x1' '1e2' 'a\\0b' '\\xff'`)",
    "('a string that is too long to be interned by most implementations')",
];

const STRINGS: &[&str] = &[
    "($S .. `$S $I finite($N)`):sub(-50)",
    "($I .. $s .. `$i $s '-'`):sub(1, 45)",
    "$S:sub($I, `$i -1 3`)",
    "string.sub($S, `1 2 -2 0`)",
    "$S:`upper lower reverse`()",
    "string.char($I & 127)",
    "`type show`($A)",
    "math.type($N)",
    "($B and $S or $S)",
    "('%5d|%.3f'):format($I, finite($N))",
];

const BOOLEANS: &[&str] = &[
    "($N `< <= > >= == ~=` $N)",
    "($I `< <= > >= == ~=` $n)",
    "($S `< <= == ~=` $S)",
    "($O `< <= > >= == ~=` $o)",
    "($o `< >=` $n)",
    "($A `== ~=` `$A nil true 1 1.0 'x'`)",
    "(type($A) == `'number' 'table' 'nil' 'string'`)",
    "(not `$A $B`)",
    "($B `and or` $B)",
    "rawequal($A, $A)",
    "(tick % `2 3 7 19` == 0)",
];

const ANY_LEAVES: &[&str] = &["`nil $b $i $n $s $o`", "@O.`a b absent`", "`G3 undefined`"];

const ANY: &[&str] = &[
    "`$I $N $S $B $O $L`",
    "($A `and or` $A)",
    "$O[`$s $i`]",
    "rawget($O, `'x' 'a' 1`)",
    "map[$A]",
    "getmetatable($O).name",
    "(assert($N, $a))",
];

const OBJECTS: &[&str] = &[
    "pool[`$I tick` % #pool + 1]",
    "new($C, $N, $n)",
    "setmetatable({`x y hp` = $N}, $C)",
    "setmetatable({a = $A, y = $n, x = $N, [`1 'k' 2.5`] = $a}, $C)",
    "copy($O)",
    "($B and $O or $o)",
];

const LISTS: &[&str] = &[
    "({$N, $n, $I})",
    "({$N, table.unpack($l)})",
    "range($I % 20 + 1)",
];

pub const DECLARATIONS: &[&str] = &[
    "local ?0 = $I!I0",
    "local ?0 = $N!N0",
    "local ?0, ?1, ?2 = $S, $B!S0!B1!A2",
    "local ?0 = $O!O0",
    "local ?0 = $L!L0",
    "local ?0 <const>, ?1 <const> = $N, $I!n0!i1",
    "local ?0, ?1, ?2 = $F($N)!N0!A1!A2",
    "local ?0 <close> = closer($A)",
    "local ?0 = {x = $N, y = $n}; ?0.x = ?0.x + ?0.y; ?0.z = $A; emit(?0.x, ?0.z, ?0.w)",
    "local ?0 = math.`floor abs sqrt`; local function ?1(n) return ?0(n), n end!f1",
];

pub const SIMPLE: &[&str] = &[
    "@I = $I",
    "@N = $N",
    "@N0 = ?0 `+ * /` $N",
    "@I0 = ?0 `+ -` `1 2 $i`",
    "@S = $S",
    "@B = $B",
    "@A = $A",
    "@O = $O",
    "@L = trim($L)",
    "@I, @N, @S = $I, $N, $S",
    "@N0, @N1 = ?1, ?0",
    "@N, @A = $F($N)",
    "@O0, ?0.x = $O, $N",
    "@L0[1], ?0 = $N, trim($L)",
    "@I0, map[?0 % 16] = $I, $A",
    "@O0.x, ?0.y = ?0.y, ?0.x",
    "@O0.`x hp` = ?0.`x hp` + $N",
    "@O0.x = ?0.x + ?0.y * $n",
    "@O.`x y hp` = $N",
    "@O.`a b` = $A",
    "$O:bump($N)",
    "`G1 G2` = `G1 G2` + $N",
    "G3 = $A",
    "@I0 ⟦+=¦= ?0 +⟧ $I",
    "@I0 ⟦//=¦= ?0 //⟧ `2 (-3) 8`",
    "@I0 ⟦%=¦= ?0 %⟧ ($I | 1)",
    "@N0 ⟦*= ¦= ?0 * (⟧$N + $N⟦¦)⟧",
    "@N0 ⟦/=¦= ?0 /⟧ $N",
    "@N0 ⟦^=¦= ?0 ^⟧ `2 (-1) 0.5`",
    "@S0 ⟦..=¦= ?0 ..⟧ $s .. $i; ?0 = ?0:sub(-9)",
    "G1 ⟦+=¦= G1 +⟧ $N",
    "@O0.hp ⟦-=¦= ?0.hp -⟧ $Z",
    "@L0[#?0] ⟦+=¦= ?0[#?0] +⟧ $N",
    "@L0[$I % #?0 + 1] = $N",
    "if #@L0 < 40 then ?0[#?0 + 1] = $N end",
    "if #@L0 < 40 then table.insert(?0, `$N 1,$N #?0+1,$n`) end",
    "if #@L0 > 1 then ?0[#?0] = nil end",
    "if #@L0 > 1 then @N = table.remove(`?0 ?0,1`) end",
    "map[`$I%16 $I%16+0.0 $s $b tick%40`] = `$A nil`",
    "emit($A, $N)",
    "emit($I, $S, $B)",
    "emit($F($N))",
    "emit(($F($n)), count(map))",
    "emit(table.unpack($L, `1 0 2`, `1 3`))",
    "emit(select(`1 2 -1 '#'`, $A, spread($n)))",
    "emit(pause($A, $n))",
    "emit(yielding `+ .. < ==` yielding_too, yielding.field)",
    "emit(countdown($I % 30, $N))",
    "emit(setmetatable({a = $A}, {__index = `$C $O`}).`x hp a absent`)",
    "emit(`pcall(spread, xpcall(spread,handler,` $N, $A))",
    "emit(next($L, `nil 1`))",
];

/// Changes that invalidate whatever the VM has cached or assumed.
pub const MUTATIONS: &[&str] = &[
    "setmetatable($O, $C)",
    "@O.`x y hp get stats` = nil",
    "@O[`$s 'extra' 1 2 'k'..tick%9`] = `$n nil`",
    "rawset($O, `'x' 'y' 'hp'`, `$N nil`)",
    "$C.`x y hp` = `$N nil`",
    "Root.`x y hp` = $N",
    "`$C @O`.get = `nil getters[1] getters[2] getters[3]`",
    "rawset(`$C @O`, 'get', `nil getters[tick%3+1]`)",
    "`$C @O`.stats = {speed = $N}",
    "$C.`__add __sub __unm __len __call __concat` = operators[`1 2 3`]",
    "$C.`__lt __le __eq` = comparisons[`1 2`]",
    "$C.__eq = nil",
    "$C.__newindex = `nil counting_store`",
    "index_by(`'table' 'function'`, $C)",
    "inherit(`A,Root B,A B,Root C,A C,B D,C D,A D,Root`)",
    "getmetatable(D).__index = `A B C`",
    "pool[`1 2 3 4 5`] = $O",
    "`G1 G2` = `nil $n`",
    "rawset(_G, `'G1' 'G2'`, `$N nil`)",
    "math.`floor ceil abs sqrt sin min max` = replacements.number",
    "`type string.sub string.char` = replacements.text",
    "`string.len string.byte` = replacements.integer",
    "`rawequal rawget` = replacements.boolean",
    "ipairs = replacements.ipairs",
    "restore()",
    "if tick % 5 == 0 then restore() end",
    "collectgarbage('step')",
];

pub const PROTECTED: &[&str] = &[
    "emit(pcall(function() $R end))",
    "«emit(pcall(function(?0, ?1)!A0!A1 $R; $R; return ?0 end,» $A, $A))",
    "emit(xpcall(function() local ?0 <close> = closer($a); $R end, handler))",
    "emit(coroutine.resume(coroutine.create(function() $R end)))",
];

/// Statements that often fail, with the name of a variable in the message.
pub const RISKY: &[&str] = &[
    "emit($a `+ * / // % ^ & | << ~` $a)",
    "emit(@A `+ * // % & >>` `$n $s`)",
    "emit(`- ~ #` @A)",
    "emit($I `// %` $i, $N `& |` $i)",
    "emit($a `< <= > >=` $a)",
    "emit(`$s $i` .. `$b @O.absent undefined $l` .. $s)",
    "emit(`@N @B @O.absent undefined @O.stats.absent`.`x field`)",
    "`@N @B @S @O.absent undefined`.field = $A",
    "`@N @S @O.absent @L undefined math.absent`($A)",
    "`@O @S @L`:absent($A)",
    "local t = {}; t[$A] = 1; emit(count(t))",
    "emit(math.`floor abs sqrt max`($A))",
    "emit(string.`char len`(`$b $i nil $l`))",
    "emit($s:`sub byte`(`$a $n`))",
    "table.insert({1, 2}, $A, 0)",
    "emit(select($A, 1, 2))",
    "setmetatable({}, `$n $b $s`)",
    "for _ = `$b nil $l 1`, `$b $l 1`, `0 1 $b` do emit('pass') end",
    "for _ in `@N @B nil` do end",
    "local ?0 <close> = `$n $b $l nil`",
    "error(`$S $O $b nil`, `0 1`)",
    "assert($B, $S)",
    "assert($A)",
];

pub const COMPOUND: &[&str] = &[
    "if $B then $P end",
    "if $A then $P elseif $B then $P else $P end",
    "if tick % `5 11 23` == 3 then $M; $M end",
    "do if $B then goto ?0 end $P ::?0:: end",
    "«local function ?0(?1, ?2)!N1!A2 $D return $N, $A end»!f0",
    "«local function ?0(...) local ?1, ?2 = ...!N1!A2 $D return $N, select('#', ...), ... end»!f0",
    "«local function ?0(?1)!N1 if $B then return $F($N) end $D return ?1 end»!f0",
    "emit(pcall(function() $P $R; $P end))",
    "emit(pcall(function() local ?0 <close> = closer($A) $P return $F($N) end))",
    "emit(drive(function(...) $P emit(pause(...)) $P return $A end, $A, $n))",
    "emit(abandon(function() local ?0 <close> = closer($A) $P pause($A) $P end))",
    "do local ?0 = _ENV; local _ENV = setmetatable({G1 = $N}, {__index = ?0}) $P end",
];

pub const LOOPS: &[&str] = &[
    "«for ?0 = 1, 50 do!i0 tick = tick + 1 $H end»",
    "«for ?0 = 1, 50 do!i0 tick = tick + 1 $H if ?0 == `2 20 45` then $M end end»",
    "«for ?0 = 40, 1, `-1 -3` do!i0 local ?1 = pool[?0 % #pool + 1]!O1 $H emit(?1:get(?0), ?1.x) end»",
    "«for ?0 = 1, 40 do local ?1 = ?0 < `10 30` and ?0 or ?0 + 0.5!N1 $H emit(?1 * $n) end»",
    "«for ?0 = 1, 30 do local ?1 = `math.floor math.abs`(?0 / -4)!N1 $H if ?0 == 20 then $M end emit(?1) end»",
    "«for ?0 = `0.5 1 -1.0`, `2 2.75`, `0.75 1.0` do!n0 $W end»",
    "«for ?0 = math.maxinteger - 2, `math.maxinteger math.huge 2^63` do!i0 $W end»",
    "«for ?0 = math.mininteger + 3, `math.mininteger -math.huge`, `-1 -2` do!i0 $W end»",
    "«local ?1 = 0; for ?0 = $I, $I, $I | 1 do!i0 ?1 = ?1 + 1; if ?1 > 5 then break end $W end»",
    "«for ?0 = 1, 5 do!i0 do local ?2 <close> = closer($A) if $B then ⟦continue¦goto ?1⟧ end $W end ⟦¦::?1::⟧ end»",
    "«for ?0, ?2 in ipairs($L) do!i0!N2 if ?0 > 45 then break elseif $B then ⟦continue¦goto ?1⟧ end $H ⟦¦::?1::⟧ end»",
    "«local ?0 = 0!i0 while ?0 < 5 do ?0 = ?0 + 1; do local ?2 = $N!N2 local function ?3() return ?2 end \
     if $B then ⟦continue¦goto ?1⟧ end $W emit(?3()) end ⟦¦::?1::⟧ end»",
    "«local ?0 = 0!i0 repeat local ?2 = $N!N2 ?0 = ?0 + 1; if $B then ⟦continue¦goto ?1⟧ end $W ⟦¦::?1::⟧ until ?0 > 4 or ?2 > $n»",
    "«for ?0 = 1, 5 do!I0 if $B then goto ?1 end $W if $B then break end ::?1:: end»",
    "«local ?0 = 0!i0 while ?0 < 40 and (?0 < 3 or $B) do ?0 = ?0 + 1; tick = tick + 1 $H end»",
    "«local ?0 = 0!i0 repeat local ?1 = $N!N1 ?0 = ?0 + 1 $W until ?0 > 4 or ?1 > $n»",
    "«do local ?0 = 0!i0 ::?1:: ?0 = ?0 + 1 $W if ?0 < 5 then goto ?1 end end»",
    "«for ?0, ?1 in ipairs($L) do!i0!N1 if ?0 > 45 then break end $H end»",
    "«for ?0, ?1 in steps, 4, 0, closer($A) do!i0!N1 $W if $B then break end end»",
    "«for ?0 in coroutine.wrap(function() for n = 1, 5 do coroutine.yield(n) end end) do!i0 $W end»",
    "«local ?0 = {}; for ?1 = 1, 4 do local ?2 = $N!i1!N2 \
     ?0[?1] = function() ?2 = ?2 + ?1; return ?2 end $W end» emit(?0[1](), ?0[4](), ?0[1]())",
    "«local ?0 = {0}; for ?1 = 2, 35 do ?0[?1] = $n end; for ?1 = 35, `2 9`, -1 do ?0[?1] = nil end; \
     emit(#?0)!L0 $P»",
];
