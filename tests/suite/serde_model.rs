//! Serde's whole data model either comes back as it was, or is refused with its path.

use std::collections::BTreeMap;
use std::fmt::{self, Debug};

use fastrand::Rng;
use perilune::glam::{DVec2, Quat, Vec3};
use perilune::serde::{from_value, to_value};
use perilune::{ErrorKind, Float, Int, Lua, Result, Scope, Value};
use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

macro_rules! data {
    ($($item:item)*) => { $(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] $item)* };
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Bytes(Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Reader;
        impl Visitor<'_> for Reader {
            type Value = Bytes;
            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("bytes")
            }
            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Bytes, E> {
                Ok(Bytes(bytes.into()))
            }
            fn visit_str<E>(self, text: &str) -> Result<Bytes, E> {
                Ok(Bytes(text.into()))
            }
        }
        input.deserialize_byte_buf(Reader)
    }
}

fn some_five() -> Option<u8> {
    Some(5)
}

data! {
    struct Unit;
    struct Newtype(Option<Box<Tree>>);
    struct Pair(Option<u8>, Unit);

    #[derive(Eq, PartialOrd, Ord)]
    enum Key { Plain, Number(i8), Pair(bool, char) }

    struct Fields {
        unit: (),
        #[serde(default = "some_five")]
        not_five: Option<u8>,
        n: u8,
        rest: Newtype,
    }

    struct Flat {
        id: u8,
        #[serde(flatten)]
        fields: Fields,
        #[serde(flatten)]
        others: BTreeMap<String, Option<Tree>>,
    }

    #[serde(tag = "kind")]
    enum Internal { Unit, Empty(Unit), List { items: Vec<Option<Tree>> }, Newtype(Fields) }

    #[serde(tag = "kind", content = "with")]
    enum Adjacent { Unit, Maybe(Option<u8>), Pair(Tree, Option<u8>), Named { tree: Tree } }

    #[serde(untagged)]
    enum Untagged { Nothing, Int(i32), Float(f32), Text(String), List(Vec<Untagged>), Map(BTreeMap<u8, Untagged>) }

    enum Tree {
        Leaf,
        Signed(i8, i16, i32, i64),
        Unsigned { a: u8, b: u16, c: u32, d: u64 },
        Floats(f32, f64),
        Text(bool, char, String, Bytes),
        Units((), Unit, Pair, [u8; 0]),
        Maybe(Option<u8>),
        Glam(Vec3, Quat),
        List(Vec<Option<Tree>>),
        ByInt(BTreeMap<i8, Option<Tree>>),
        ByOthers(BTreeMap<bool, ()>, BTreeMap<Bytes, u8>, BTreeMap<Key, u8>, BTreeMap<Vec<u8>, u8>),
        Fields(Fields),
        Flat(Box<Flat>),
        Internal(Box<Internal>),
        Adjacent(Box<Adjacent>),
        Untagged(Untagged),
    }
}

struct Maker(Rng);

impl Maker {
    fn several<T, C: FromIterator<T>>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> C {
        (0..self.0.u8(..4)).map(|_| make(self)).collect()
    }

    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.0.bool().then(|| make(self))
    }

    fn small(&mut self) -> u8 {
        self.0.u8(..4)
    }

    fn float(&mut self) -> f32 {
        [0.0, -0.0, 5.0, f32::INFINITY, f32::MAX, 1e-42, self.0.f32()][self.0.usize(..7)]
    }

    fn fields(&mut self, depth: u8) -> Fields {
        Fields {
            unit: (),
            not_five: self.maybe(Self::small),
            n: self.small(),
            rest: Newtype(self.maybe(|it| Box::new(it.tree(depth)))),
        }
    }

    fn untagged(&mut self, depth: u8) -> Untagged {
        match self.0.u8(..if depth == 0 { 4 } else { 6 }) {
            0 => Untagged::Nothing,
            1 => Untagged::Int(self.0.i32(..)),
            2 => Untagged::Float(self.float()),
            3 => Untagged::Text(self.small().to_string()),
            4 => Untagged::List(self.several(|it| it.untagged(depth - 1))),
            _ => Untagged::Map(self.several(|it| (it.small(), it.untagged(depth - 1)))),
        }
    }

    fn tree(&mut self, depth: u8) -> Tree {
        let (rng, below) = (&mut self.0, depth.saturating_sub(1));
        let wide = rng.i64(..) >> (i64::BITS - Int::BITS);
        let bytes = |it: &mut Self| Bytes(it.several(|it| it.0.u8(..)));
        match rng.u8(..if depth == 0 { 8 } else { 18 }) {
            0 => Tree::Leaf,
            1 => Tree::Signed(rng.i8(..), rng.i16(..), rng.i32(..), wide),
            2 => Tree::Unsigned {
                a: rng.u8(..),
                b: rng.u16(..),
                c: rng.u32(..) >> 1,
                d: wide.cast_unsigned() & u64::MAX >> (65 - Int::BITS),
            },
            3 => Tree::Floats(self.float(), self.float().into()),
            4 => Tree::Text(
                rng.bool(),
                rng.char(..),
                self.several(|it| it.0.char(..)),
                bytes(self),
            ),
            5 => Tree::Units((), Unit, Pair(self.maybe(Self::small), Unit), []),
            6 => Tree::Maybe(self.maybe(Self::small)),
            7 => Tree::Glam(Vec3::new(self.float(), 1.0, 2.0), Quat::IDENTITY),
            8 | 9 => Tree::List(self.several(|it| it.maybe(|it| it.tree(below)))),
            10 => Tree::ByInt(self.several(|it| (it.0.i8(-1..4), it.maybe(|it| it.tree(below))))),
            11 => Tree::ByOthers(
                self.several(|it| (it.0.bool(), ())),
                self.several(|it| (bytes(it), 1)),
                self.several(|it| {
                    (
                        [Key::Plain, Key::Number(1), Key::Pair(true, 'é')][it.0.usize(..3)].clone(),
                        2,
                    )
                }),
                self.several(|it| (it.several(Self::small), 3)),
            ),
            12 => Tree::Fields(self.fields(below)),
            13 => Tree::Flat(Box::new(Flat {
                id: 1,
                fields: self.fields(below),
                others: self
                    .several(|it| (format!("k{}", it.small()), it.maybe(|it| it.tree(below)))),
            })),
            14 | 15 => Tree::Internal(Box::new(match self.small() {
                0 => Internal::Unit,
                1 => Internal::Empty(Unit),
                2 => Internal::List {
                    items: self.several(|it| it.maybe(|it| it.tree(below))),
                },
                _ => Internal::Newtype(self.fields(below)),
            })),
            16 => Tree::Adjacent(Box::new(match self.small() {
                0 => Adjacent::Unit,
                1 => Adjacent::Maybe(self.maybe(Self::small)),
                2 => Adjacent::Pair(self.tree(below), None),
                _ => Adjacent::Named {
                    tree: self.tree(below),
                },
            })),
            _ => Tree::Untagged(self.untagged(depth)),
        }
    }
}

/// `Debug` tells -0.0 from 0.0.
#[track_caller]
fn comes_back<T: Serialize + DeserializeOwned + Debug>(cx: &Scope, value: T) {
    let back = cx.nested(|cx| from_value::<T>(cx, to_value(cx, &value)?));
    assert_eq!(format!("{back:?}"), format!("Ok({value:?})"));
}

#[track_caller]
fn refusal(cx: &Scope, value: impl Serialize) -> String {
    let error = to_value(cx, &value).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conversion);
    error.to_string()
}

fn read<T: DeserializeOwned>(cx: &Scope, source: &str) -> Result<T, String> {
    let chunk = perilune::load(cx, format!("return {source}"), "=test").unwrap();
    from_value(cx, chunk.call::<Value>(cx, ()).unwrap()).map_err(|error| error.to_string())
}

fn in_scope(body: impl FnOnce(&Scope)) {
    Lua::new().unwrap().scope(|cx| body(cx));
}

#[test]
fn random_values_come_back_as_they_were() {
    let mut maker = Maker(Rng::with_seed(29));
    in_scope(|cx| (0..4000).for_each(|_| comes_back(cx, maker.tree(4))));
}

#[test]
fn single_values_come_back_as_they_were() {
    in_scope(|cx| {
        comes_back(
            cx,
            (
                5_u128,
                -5_i128,
                Int::MIN,
                Int::MAX as u64,
                f32::NAN,
                f64::NAN,
            ),
        );
        comes_back(cx, vec![None::<u8>; 5000]);
        comes_back(cx, (Some(Some(1)), None::<Option<u8>>, vec![(), ()]));
        comes_back(cx, BTreeMap::from([((1, 2), 'a'), ((3, 4), 'b')]));
        comes_back(
            cx,
            (
                Ok::<(), u8>(()),
                DVec2::ONE,
                std::time::Duration::from_millis(1500),
            ),
        );
        comes_back(
            cx,
            serde_json::json!({ "a": null, "b": [], "c": {}, "d": [null, 5.0, 5, null] }),
        );
        data! { struct Vec2(i32, String); }
        comes_back(cx, Vec2((1 << 24) + 1, "2".into()));
    });
}

#[test]
fn what_would_change_is_refused_with_its_path() {
    data! {
        struct Holder<T> { it: T }
        struct Clash { it: u8, #[serde(flatten)] more: Holder<Option<u8>> }
        enum Event { Spawn { id: u64 } }
    }
    struct Keyed(f32);
    impl Serialize for Keyed {
        fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
            out.collect_map([(self.0, 1)])
        }
    }
    let too_large = format!("does not fit a {}-bit signed integer", Int::BITS);
    in_scope(|cx| {
        for (actual, expected) in [
            (
                refusal(cx, [Event::Spawn { id: u64::MAX }]),
                format!("[1].Spawn.id: {} {too_large}", u64::MAX),
            ),
            (
                refusal(cx, Holder { it: i128::MIN }),
                format!("it: {} {too_large}", i128::MIN),
            ),
            (
                refusal(
                    cx,
                    Holder {
                        it: Some(None::<u8>),
                    },
                ),
                "it: `Some` of a value that is nil would become `None`".into(),
            ),
            (
                refusal(cx, [Some(())]),
                "[1]: `Some` of a value that is nil would become `None`".into(),
            ),
            (
                refusal(
                    cx,
                    Holder {
                        it: BTreeMap::from([(None::<u8>, 1)]),
                    },
                ),
                "it.<key>: a key cannot be nil".into(),
            ),
            (
                refusal(cx, Keyed(f32::NAN)),
                "<key>: a key cannot be NaN".into(),
            ),
            (
                refusal(cx, Keyed(-0.0)),
                "<key>: as a key, -0.0 would become 0".into(),
            ),
            (
                refusal(
                    cx,
                    Clash {
                        it: 1,
                        more: Holder { it: None },
                    },
                ),
                "it: two entries have this key".into(),
            ),
        ] {
            assert_eq!(actual, expected);
        }
        if size_of::<Float>() == 4 {
            assert_eq!(
                refusal(cx, Holder { it: 0.1 }),
                "it: 0.1 has no exact 32-bit float; use f32"
            );
            assert!(refusal(cx, u32::MAX).ends_with(&too_large));
        } else {
            comes_back(cx, (0.1, u32::MAX));
            assert_eq!(
                read::<[f32; 1]>(cx, "{1e39}").unwrap_err(),
                "[1]: 1e39 is out of range for f32"
            );
            assert_eq!(
                read::<f64>(cx, "math.maxinteger").unwrap_err(),
                "9223372036854775807 has no exact f64"
            );
        }
    });
}

#[test]
fn what_scripts_write_is_read_whole_or_refused() {
    in_scope(|cx| {
        let holes = read::<Vec<Option<u8>>>;
        assert_eq!(holes(cx, "{ 1, nil, 3 }"), Ok(vec![Some(1), None, Some(3)]));
        assert_eq!(holes(cx, "{ [3] = 3 }"), Ok(vec![None, None, Some(3)]));
        assert_eq!(holes(cx, "table.pack(1, nil)"), Ok(vec![Some(1), None]));
        assert_eq!(read(cx, "{ 10 / 2, 0.1 }"), Ok((5_u128, 0.1_f32)));
        for (actual, expected) in [
            (
                holes(cx, "{ [1 << 30] = 1 }").err(),
                "too sparse for a list: it has 1 keys, up to 1073741824",
            ),
            (holes(cx, "{ 1, x = 2 }").err(), "x: a list has no such key"),
            (
                holes(cx, "{ [0] = 0, 1 }").err(),
                "[0]: a list has no such key",
            ),
            (
                holes(cx, "{ 1.5 }").err(),
                "[1]: number has no integer representation",
            ),
            (holes(cx, "{ 256.0 }").err(), "[1]: value out of range"),
            (
                read::<Vec<u8>>(cx, "{ 1, nil, 3 }").err(),
                "[2]: integer expected, got nil",
            ),
            (
                read::<(u8,)>(cx, "{ 1, nil, 3 }").err(),
                "1 items expected, got 3",
            ),
            (read::<u128>(cx, "-1").err(), "value out of range"),
            (
                read::<f32>(cx, "16777217").err(),
                "16777217 has no exact f32",
            ),
            (read::<Vec3>(cx, "vec2(1)").err(), "3 items expected, got 2"),
            (
                read::<Tree>(cx, "{ Leaf = 5 }").err(),
                "Leaf: nothing expected, got number",
            ),
        ] {
            assert_eq!(actual.as_deref(), Some(expected));
        }
    });
}

#[test]
fn buffered_values_take_the_form_that_the_type_wants() {
    data! {
        #[serde(tag = "kind")]
        enum Item {
            Chest { loot: Vec<u8>, owners: BTreeMap<String, u8>, count: u32, label: Option<String> },
            Shop { prices: BTreeMap<u32, u32>, stock: Vec<Option<u32>> },
        }
        struct Block { #[serde(flatten)] common: Common }
        struct Common { name: String, tags: Vec<String> }
        #[serde(untagged)]
        enum Amount { Count(u8), Each(Vec<u8>) }
    }
    in_scope(|cx| {
        let chest = "{ kind = 'Chest', loot = {}, owners = {}, count = 10 / 2, on_use = print }";
        let shop = "{ kind = 'Shop', prices = { 10, 20 }, stock = { 1, nil, 3 } }";
        let items: Vec<Item> = read(
            cx,
            &format!("{{ {} }}", [chest, shop].repeat(200).join(",")),
        )
        .unwrap();
        assert_eq!(
            format!("{:?}", &items[398..]),
            "[Chest { loot: [], owners: {}, count: 5, label: None }, \
             Shop { prices: {1: 10, 2: 20}, stock: [Some(1), None, Some(3)] }]"
        );
        let block: Block = read(
            cx,
            "{ name = 'ore', tags = {}, on_click = print, io.stdout }",
        )
        .unwrap();
        assert_eq!(block.common.name, "ore");
        assert_eq!(
            read(cx, "{ 4 / 2, {} }"),
            Ok([Amount::Count(2), Amount::Each(vec![])])
        );
        for (wrong, message) in [
            (
                "label = print",
                "[1]: invalid type: function or other object, expected a string",
            ),
            (
                "count = 1.5",
                "[1]: invalid type: floating point `1.5`, expected u32",
            ),
        ] {
            let source = format!("{{ {} }}", chest.replace("on_use = print", wrong));
            assert_eq!(read::<Vec<Item>>(cx, &source).unwrap_err(), message);
        }
    });
}

#[test]
fn scripts_may_change_a_table_that_rust_made() -> Result<()> {
    data! {
        struct Draft { hp: Option<u8>, list: Vec<Option<u8>>, name: Option<String> }
        #[serde(deny_unknown_fields)]
        struct Final { #[serde(default)] hp: u8, list: Vec<Option<u8>> }
    }
    Lua::new()?.scope(|cx| {
        let list = vec![Some(1), None, Some(3)];
        let value = to_value(cx, &Draft { hp: None, list, name: None })?;
        let edit = "local t = ... assert(getmetatable(t) == nil and next(t, 'list') == nil) t.list[3], t.list[2] = nil, 2";
        perilune::load(cx, edit, "=test")?.call::<()>(cx, value)?;
        cx.collect()?;
        assert_eq!(from_value::<Final>(cx, value)?, Final { hp: 0, list: vec![Some(1), Some(2)] });
        Ok(())
    })
}

#[test]
fn cycles_and_deep_values_are_errors_on_a_small_thread_too() {
    data! {
        #[serde(transparent)]
        struct Endless(Option<Box<Endless>>);
        #[serde(tag = "kind")]
        enum Chain { Link { next: Option<Box<Chain>> } }
    }
    struct Deep(usize);
    impl Serialize for Deep {
        fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
            match self.0 {
                0 => out.serialize_some(self),
                1 => out.serialize_newtype_struct("Deep", self),
                2 => out.serialize_newtype_variant("Deep", 0, "Deep", self),
                _ => out.collect_seq([self]),
            }
        }
    }
    for kibibytes in [128, 256, 512, 8192] {
        let mut lua = Lua::new().unwrap();
        let source = "function nest(depth, leaf, wrap) for _ = 1, depth do leaf = wrap(leaf) end return leaf end
            cycle = { List = {} } cycle.List[1] = cycle
            trees, chains, lists = {}, {}, {}
            for depth = 1, 110 do
              trees[depth] = nest(depth, 'Leaf', function(it) return { Internal = { kind = 'List', items = { it } } } end)
              chains[depth] = nest(depth, nil, function(it) return { kind = 'Link', next = it } end)
              lists[depth] = nest(depth, 1, function(it) return { it } end)
            end";
        lua.exec(source, "=test").unwrap();
        fn is_too_deep<T: DeserializeOwned>(cx: &Scope, value: Value) -> bool {
            let error = from_value::<T>(cx, value).err();
            error
                .inspect(|error| {
                    assert!(error.to_string().contains("nested too deeply"), "{error}")
                })
                .is_some()
        }
        fn depths<T: DeserializeOwned>(cx: &Scope, name: &str) {
            let values = cx.global::<perilune::Table>(name).unwrap();
            let refused = values
                .sequence_values(cx)
                .map(|value| is_too_deep::<T>(cx, value.unwrap()));
            let refused: Vec<_> = refused.collect();
            assert!(
                refused.is_sorted() && !refused[0] && refused[109],
                "{name}: {refused:?}"
            );
        }
        let thread = std::thread::Builder::new().stack_size(kibibytes << 10);
        let body = move || {
            lua.scope(|cx| {
                assert!((0..4).all(|style| refusal(cx, Deep(style)).contains("nested too deeply")));
                assert!(is_too_deep::<Endless>(cx, Value::Bool(true)));
                assert!(is_too_deep::<Tree>(cx, cx.global("cycle").unwrap()));
                depths::<Tree>(cx, "trees");
                depths::<Chain>(cx, "chains");
                depths::<Untagged>(cx, "lists");
                depths::<serde_json::Value>(cx, "lists");
            });
        };
        thread.spawn(body).unwrap().join().unwrap();
    }
}
