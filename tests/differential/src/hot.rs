//! Random programs whose loops get hot, and then meet other types, shapes and metatables.
//!
//! In a template, `$` and a capital stand for an expression of a sort, and `$` and a small letter for a
//! variable of it that can be assigned. `@` and a small letter declare one, for the rest of its block.
//! `$B` is a block, and `$K` a call of an earlier function. Words in backquotes are alternatives.

use fastrand::Rng;

const PRELUDE: &str = include_str!("hot.lua");
const FUNCTIONS: usize = 6;
const PARAMETERS: &str = "nioplds";
const MAX_DEPTH: usize = 3;

/// For each sort: its simplest expressions, and the others.
fn expressions(sort: char) -> (&'static [&'static str], &'static [&'static str]) {
    match sort {
        'n' => (
            &["1", "2.5", "-3", "0.0", "un", "fixed", "0.5", "$I"],
            &[
                "($N `+ - * + - / // %` $N)",
                "($N ^ `2 0.5 3`)",
                "(- $N)",
                "$O.`x y`",
                "($O.`z w` or $N)",
                "$O:size()",
                "$P.`x y`",
                "($L[$I] or $N)",
                "$L[`1 2`]",
                "($D[$S] or 0)",
                "($C and $N or $N)",
                "math.`abs floor ceil sqrt sin exp`($N)",
                "math.`min max fmod atan`($N, $N)",
                "math.`min max`($N, $N, $N)",
                "($F($N))",
                "($F($N, $N))",
                "($K)",
                "$V.`x y z`",
                "$W.y",
                "vec3.`dot distance`($V, $V)",
                "$V:`length length_squared`()",
                "$W:length()",
                "(select(`1 2`, $N, $N))",
                "({ x = $N, y = $N }).`x y`",
                "({ $N, $N })[`1 2`]",
                "assert($N)",
            ],
        ),
        'i' => (
            &["1", "2", "3", "ui"],
            &[
                "($I `+ - * & | ~` $I)",
                "($I `% //` `3 4 7 -2 1 2147483647`)",
                "($I `% // << >>` $I)",
                "($I `<< >>` `1 5 63`)",
                "(~ $I)",
                "#$L",
                "#$S",
                "$S:len()",
                "#$P",
                "($S:byte($I) or 0)",
                "select('#', $F($N))",
                "($I % 3 + 1)",
            ],
        ),
        'o' => (
            &["uo", "$P"],
            &[
                "$O:grow($N)",
                "setmetatable({ x = $N, y = $N }, `Base Child`)",
                "setmetatable({ x = $N, y = $N, w = nil }, { __index = `Base Child` })",
                "($C and $O or $O)",
                "Body { x = $N }",
            ],
        ),
        'p' => (
            &["point(1, 2)"],
            &[
                "($P + $P)",
                "($P * $N)",
                "(2 * $P)",
                "(- $P)",
                "point($N, $N)",
            ],
        ),
        'l' => (
            &["ul"],
            &[
                "({ $N, $N, $N })",
                "({ $O:pair() })",
                "({ $N, $F($N) })",
                "($C and $L or $L)",
            ],
        ),
        'd' => (&["({})"], &["({ a = $N })"]),
        's' => (
            &["('a')", "('b')", "('c')", "us"],
            &[
                "($S .. $I):sub(-3)",
                "$S:sub($I, $I)",
                "$S:sub(1, 1)",
                "type($A)",
                "($S .. $S):sub(1, 50)",
                "string.char(97 + $I % 3)",
            ],
        ),
        'v' => (
            &["uv", "vec3(1, 0, 2)"],
            &[
                "($V `+ - * /` $V)",
                "($V `* / +` $N)",
                "($N `* -` $V)",
                "(- $V)",
                "vec3($N, $N, $N)",
                "vec3($N)",
                "$V.`zyx xxy`",
                "vec3.`cross min max`($V, $V)",
                "$V:normalize()",
                "$V:lerp($V, $N)",
                "(quat.identity() * $V)",
                "mat4.transform_point3(mat4.from_translation($V), $V)",
            ],
        ),
        'w' => (
            &["vec2(1, 2)"],
            &[
                "($W `* /` $N)",
                "(- $W)",
                "$W:normalize()",
                "$V.`xy xyzx`",
                "vec4($N, 1, 2, $N)",
            ],
        ),
        'f' => (
            &["math.abs"],
            &[
                "(function(x) return x, $N end)",
                "(function(x) $n = x return $N end)",
            ],
        ),
        'c' => (
            &["($N `< <= > == ~=` $N)", "($I `< >= ==` $I)", "$A"],
            &[
                "($C `and or` $C)",
                "(not $C)",
                "($A `== ~=` $A)",
                "($S `== < ~=` $S)",
                "($P `== < <=` $P)",
                "($O == $O)",
                "($A == `nil true false 1 'a'`)",
                "($V == $V)",
                "$O.w",
                "(type($A) == 'number')",
            ],
        ),
        _ => (
            &["nil", "ua", "true"],
            &[
                "$N",
                "$S",
                "$C",
                "$O",
                "$V",
                "$L[$I]",
                "$D[$S]",
                "(getmetatable($O) == Base)",
            ],
        ),
    }
}

const SIMPLE_STATEMENTS: &[&str] = &[
    "$n = $N",
    "$n = $N",
    "$n `+= -= *=` $N",
    "$i = $I",
    "$o = $O",
    "$p = $P",
    "$l = $L",
    "$s = $S",
    "$v = $V",
    "$w = $W",
    "$a = $A",
    "local @n = $N",
    "local @n = $N",
    "local @i = $I",
    "local @o = $O",
    "local @p = $P",
    "local @l = $L",
    "local @a = $A",
    "local @v = $V",
    "local @d = $D",
    "local @f = $F",
    "local @n, @a = $F($N, $N)",
    "local @n, @n = $O:pair()",
    "local @n: `float number` = $N",
    "local @i: int = $I",
    "local @v: vec3 = $V",
    "local @a, @a, @a = table.unpack($L, 1, $I % 4)",
    "$n, $n = $N, $N",
    "un = $N",
    "ui = $I",
    "uo = $O",
    "ua = $A",
    "uv = $V",
    "global = $N",
    "$n = global or 1",
    ";$O.`x y z` = $N",
    ";$O.w = $C and $N or nil",
    ";$P.x = $N",
    ";$L[$I % 6 + 1] = $N",
    ";$L[1] = $I",
    ";$D[$S] = $N",
    ";$D[$S] = nil",
    ";$D.`a b` = $N",
    ";$D[$I] = $N",
    "ua = $D.inner ;$D.inner = nil",
    "note($A)",
    "note($N, $V)",
    "note($F($N))",
    "note(pcall($F, $A))",
    "do local list = $L if #list < 9 then list[#list + 1] = $N end end",
    "do local list = $L if #list < 9 then table.insert(list, $N) end end",
    "do local list = $L if #list > 3 then $a = table.remove(list) end end",
    "do local inner = { x = $N, y = $N } local outer = { inner = inner, inner } inner.x = $N if $C then ua = outer end $n = outer.inner.x + outer[1].y end",
    "do local t = {} t.x = $N t.y = $N t.me = $C and t if $C then $o = setmetatable(t, Base) end $n = t.x end",
    "if $C then return $N, $A end",
    "if $C and $C then return $F($N) end",
    "if $C and $C then return $O:size() end",
    "if $C and $C and $C then error($S) end",
    "$a, $a = ...",
    "note(select('#', ...), (...))",
    "$n = select(-1, $N, $F($N, $N))",
    "do local co = coroutine.wrap(function(x) for _ = 1, 3 do x = x + coroutine.yield(x) end end) $n = co(1) + co($N) end",
];

const STATEMENTS: &[&str] = &[
    "if $C then $B end",
    "if $C then $B else $B end",
    "if $C then $B elseif $C then $B end",
    "for @i = 1, `3 5 8` do $B end",
    "for @i = 1, `3 5 8` do $B end",
    "for @i = $I % 5, 0, `-1 -2` do $B end",
    "for @n = `1 0.5`, math.min($N, 4), `1 2 1.5` do $B if $C then break end end",
    "for @i = 1, 9, $I % 3 + 1 do if $C then continue end $B end",
    "do local left = 6 for @i, @n in ipairs($L) do $B left -= 1 if left == 0 then break end end end",
    "for @a, @n in pairs(table.clone($D)) do $B end",
    "for @i, @n in iterate($L) do $B end",
    "do local left = 4 while left > 0 and $C do left -= 1 $B end end",
    "do local left = 3 repeat left -= 1 do $B end until left == 0 or $C end",
    "do local closed <close> = setmetatable({}, { __close = function() ui = 1 end }) $B end",
];

struct Generator {
    random: Rng,
    output: String,
    /// Those in scope, by their numbers and sorts.
    variables: Vec<(usize, char)>,
    /// The declared ones that are not in scope yet.
    declared: Vec<(usize, char)>,
    names: usize,
    function: usize,
    /// How many calls of earlier functions the current one has.
    calls: usize,
}

/// The same seed always gives the same program.
pub fn generate_hot(seed: u64) -> String {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        output: format!("{PRELUDE}\nseed = {}\n", seed % 1_000_000 + 1),
        variables: Vec::new(),
        declared: Vec::new(),
        names: 0,
        function: 0,
        calls: 0,
    };
    (0..FUNCTIONS).for_each(|_| generator.function());
    let all: Vec<_> = (0..FUNCTIONS).map(|number| format!("f{number}")).collect();
    generator.output + &format!("drive {{ {} }}\n", all.join(", "))
}

impl Generator {
    fn function(&mut self) {
        let parameters: Vec<_> = PARAMETERS
            .chars()
            .chain("vwaf".chars())
            .map(|sort| format!("@{sort}"))
            .collect();
        // Small ones are inlined into the later ones.
        let depth = if self.function < 3 {
            MAX_DEPTH - self.random.usize(..2)
        } else {
            0
        };
        self.expand(
            &format!(
                "local function f{}({}, ...)\n",
                self.function,
                parameters.join(", ")
            ),
            0,
        );
        self.variables.append(&mut self.declared);
        self.expand(
            if depth == 0 {
                "for @i = 1, 6 do $B end $B"
            } else {
                "$B"
            },
            depth.saturating_sub(1),
        );
        self.expand(" return $N, $A\nend\n", depth);
        self.variables.clear();
        (self.function, self.calls) = (self.function + 1, 0);
    }

    fn variable(&mut self, sort: char) -> Option<String> {
        let of_sort: Vec<_> = self.variables.iter().filter(|it| it.1 == sort).collect();
        self.random
            .choice(of_sort)
            .map(|(number, _)| format!("{sort}{number}"))
    }

    fn expand(&mut self, template: &str, depth: usize) {
        let (mut text, scope) = (template.chars(), self.variables.len());
        while let Some(character) = text.next() {
            match character {
                '`' => {
                    let words: String = text.by_ref().take_while(|&next| next != '`').collect();
                    self.output += self
                        .random
                        .choice(words.split(' ').collect::<Vec<_>>())
                        .unwrap_or_default();
                }
                '@' => {
                    let sort = text.next().unwrap_or('a');
                    self.names += 1;
                    self.declared.push((self.names, sort));
                    self.output += &format!("{sort}{}", self.names);
                }
                '$' => self.part(text.next().unwrap_or('A'), depth),
                _ => self.output.push(character),
            }
        }
        self.variables.truncate(scope);
    }

    fn part(&mut self, letter: char, depth: usize) {
        let sort = letter.to_ascii_lowercase();
        match letter {
            'B' => {
                let scope = self.variables.len();
                self.variables.append(&mut self.declared);
                for _ in 0..self.random.usize(1..5 - depth.min(2)) {
                    let choices = if depth < 2 && self.random.u8(..3) == 0 {
                        STATEMENTS
                    } else {
                        SIMPLE_STATEMENTS
                    };
                    let template = choices[self.random.usize(..choices.len())];
                    self.output.push('\n');
                    self.expand(template, depth + 1);
                    self.variables.append(&mut self.declared);
                }
                self.output.push('\n');
                self.variables.truncate(scope);
            }
            'K' if self.function == 0 || self.calls > 2 => self.output.push('1'),
            'K' => {
                let callee = self.random.usize(..self.function.min(3));
                self.calls += 1;
                self.expand(
                    &format!("f{callee}($N, $I, $O, $P, $L, $D, $S, $V, $W, $A, $F, $A)"),
                    MAX_DEPTH + 2,
                );
            }
            _ if (letter == sort || self.random.usize(..7) < depth + 1)
                && let Some(name) = self.variable(sort) =>
            {
                self.output += &name
            }
            _ => {
                let (simple, others) = expressions(sort);
                let choices = if self.random.usize(..MAX_DEPTH + 2) < depth {
                    simple
                } else {
                    others
                };
                let template = choices[self.random.usize(..choices.len())];
                self.expand(template, depth + 1);
            }
        }
    }
}
