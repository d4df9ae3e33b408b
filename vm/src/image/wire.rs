//! The bytes of an image: a header, and nodes that are each a row of items.

use perilune_bytecode::number::{self, NUMBER_BITS};
use perilune_bytecode::{Float, Int};

use crate::error::{Error, Result};

const MAGIC: &[u8] = b"\x1bPlim";
/// The newest version that is read, and the one that is written.
const VERSION: u8 = 1;
/// After the magic number: the version, the width of numbers, the form, the length and the checksum.
const LENGTH_AT: usize = MAGIC.len() + 3;
const CHECKSUM_AT: usize = LENGTH_AT + 8;
pub const HEADER_BYTES: usize = CHECKSUM_AT + 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// All that it takes to go on exactly alike.
    Image,
    /// Only what scripts can see, with no demand that the host's things have names.
    Description,
    /// The same with a digest for each chunk of code. It is only ever hashed.
    Checksum,
}

macro_rules! kinds {
    ($($kind:ident)*) => {
        /// In the order of their stored numbers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind { $($kind),* }

        const KINDS: &[Kind] = &[$(Kind::$kind),*];
    };
}

kinds! {
    Roots List Schedule String Table Pairs Layout Declaration Array Reference Module Closure Upvalue
    Native NativeClosure Named Userdata Opaque Thread MainThread Hook RemovedKeys Census
}

/// The facts of a census: a value waits for a key; a stand-in has a mode, and may have been reached; it
/// holds something whatever its mode; it has a key and a value.
pub const EPHEMERON: u64 = 0;
pub const STAND_IN: u64 = 1;
pub const STRONG: u64 = 2;
pub const PAIR: u64 = 3;

/// Added to a kind whose object has been given an address to show, which follows.
const HAS_ADDRESS: u8 = 0x80;

#[derive(Clone, Copy, PartialEq)]
pub enum Item<'b> {
    Nil,
    Bool(bool),
    Int(Int),
    /// By its bits, so that a NaN equals itself.
    Float(u64),
    Light(u64),
    /// The bytes of a vector's lanes.
    Vector(&'b [u8]),
    Transform(&'b [u8]),
    Node(u32),
    Text(&'b [u8]),
    Count(u64),
    /// A count that no script can see.
    Hidden(u64),
}

mod tag {
    pub const NIL: u8 = 0;
    pub const FALSE: u8 = 1;
    pub const TRUE: u8 = 2;
    pub const FLOAT: u8 = 3;
    pub const LIGHT: u8 = 4;
    pub const VECTOR: u8 = 5;
    pub const TRANSFORM: u8 = 6;
    pub const NODE: u8 = 7;
    pub const TEXT: u8 = 8;
    /// Each of these has a number below `LARGE` in its low bits, or `LARGE` and the number after it.
    pub const COUNT: u8 = 0x40;
    pub const HIDDEN: u8 = 0x80;
    pub const INT: u8 = 0xc0;
    pub const LARGE: u8 = 0x3f;
}

/// The flags of a table.
pub const READ_ONLY: u64 = 1;
pub const PRESCRIBED: u64 = 2;

/// The flags of a load of a mod.
pub const IS_MOD: u64 = 1;
pub const LATEST: u64 = 2;
pub const SUPERSEDED: u64 = 4;
pub const RETIRED: u64 = 8;
pub const FAILED: u64 = 16;
pub const UNLOADED: u64 = 32;

/// How a userdata has its data.
pub const AS_BYTES: u64 = 0;
pub const BY_NAME: u64 = 1;
pub const AS_BLOCK: u64 = 2;
pub const EMPTIED: u64 = 3;
pub const NAMELESS: u64 = 4;

/// The kinds of frame, in the order of their stored numbers.
pub const FRAME_KINDS: [crate::object::FrameKind; 13] = {
    use crate::object::FrameKind::*;
    [
        Bottom,
        Script,
        TailScript,
        Native,
        Continuing,
        Pcall,
        Xpcall,
        PcallClosing,
        XpcallClosing,
        Resume,
        Wrap,
        Traced,
        Host,
    ]
};

#[cold]
pub fn damaged(what: &str) -> Error {
    Error::runtime(format!("the image is damaged ({what})"))
}

#[inline]
pub fn require(holds: bool, what: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(damaged(what)) }
}

#[derive(Default)]
pub struct Out(pub Vec<u8>);

impl Out {
    #[inline]
    fn varint(&mut self, mut rest: u64) {
        while rest >= 0x80 {
            self.0.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.0.push(rest as u8);
    }

    #[inline]
    fn numbered(&mut self, tag: u8, number: u64) {
        self.0.push(tag | number.min(tag::LARGE.into()) as u8);
        if number >= tag::LARGE.into() {
            self.varint(number);
        }
    }

    fn counted(&mut self, tag: u8, bytes: &[u8]) {
        self.0.push(tag);
        self.varint(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }

    #[inline(always)]
    pub fn item(&mut self, item: Item) {
        match item {
            Item::Nil => self.0.push(tag::NIL),
            Item::Bool(truth) => self.0.push(tag::FALSE + u8::from(truth)),
            Item::Int(int) => self.numbered(tag::INT, number::zigzag(int)),
            Item::Float(bits) => {
                self.0.push(tag::FLOAT);
                self.0
                    .extend_from_slice(&bits.to_le_bytes()[..size_of::<Float>()]);
            }
            Item::Light(bits) => {
                self.0.push(tag::LIGHT);
                self.varint(bits);
            }
            Item::Vector(lanes) => self.counted(tag::VECTOR, lanes),
            Item::Transform(lanes) => self.counted(tag::TRANSFORM, lanes),
            Item::Node(id) => {
                self.0.push(tag::NODE);
                self.varint(id.into());
            }
            Item::Text(text) => self.counted(tag::TEXT, text),
            Item::Count(count) => self.numbered(tag::COUNT, count),
            Item::Hidden(count) => self.numbered(tag::HIDDEN, count),
        }
    }

    pub fn node(&mut self, kind: Kind, address: Option<u64>, body: &[u8]) -> Result<()> {
        self.0.try_reserve(body.len() + 32)?;
        self.0.push(kind as u8 | address.map_or(0, |_| HAS_ADDRESS));
        address.into_iter().for_each(|address| self.varint(address));
        self.varint(body.len() as u64);
        self.0.extend_from_slice(body);
        Ok(())
    }

    pub fn start(form: Form) -> Out {
        Out([
            MAGIC,
            &[VERSION, NUMBER_BITS, form as u8],
            &[0; HEADER_BYTES - LENGTH_AT],
        ]
        .concat())
    }
}

fn checksum_of(image: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&image[..CHECKSUM_AT]);
    hasher.update(&image[HEADER_BYTES..]);
    hasher.finalize().to_le_bytes()
}

/// Fills in the length and the checksum of an image's header, whatever follows that.
pub fn seal(image: &mut [u8]) {
    if let Some(length) = image.len().checked_sub(HEADER_BYTES) {
        image[LENGTH_AT..CHECKSUM_AT].copy_from_slice(&(length as u64).to_le_bytes());
        let checksum = checksum_of(image);
        image[CHECKSUM_AT..HEADER_BYTES].copy_from_slice(&checksum);
    }
}

/// What is left of a node.
#[derive(Clone, Copy)]
pub struct Items<'b>(pub &'b [u8]);

macro_rules! readers {
    ($($name:ident $variant:ident $type:ty;)*) => {$(
        #[inline(always)]
        pub fn $name(&mut self) -> Result<$type> {
            match self.next() {
                Some(Item::$variant(it)) => Ok(it),
                _ => Err(damaged("an item is of the wrong kind")),
            }
        }
    )*};
}

impl<'b> Items<'b> {
    #[inline(always)]
    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let &byte = self.0.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    #[inline(always)]
    fn counted(&mut self) -> Option<&'b [u8]> {
        let length = usize::try_from(self.varint()?).ok()?;
        self.0.split_off(..length)
    }

    #[inline(always)]
    pub fn item(&mut self) -> Result<Item<'b>> {
        self.next().ok_or_else(|| damaged("an item is missing"))
    }

    readers! {
        flag Bool bool;
        id Node u32;
        text Text &'b [u8];
        number Count u64;
        hidden Hidden u64;
    }

    /// A count that fits a `T`.
    #[inline(always)]
    pub fn small<T: TryFrom<u64>>(&mut self) -> Result<T> {
        match self.next() {
            Some(Item::Count(count) | Item::Hidden(count)) if let Ok(count) = count.try_into() => {
                Ok(count)
            }
            _ => Err(damaged("a number is out of range")),
        }
    }

    /// A count of things that follow, each in a byte at least.
    #[inline(always)]
    pub fn length(&mut self) -> Result<usize> {
        let length = self.small()?;
        require(length <= self.0.len(), "a list is cut short").map(|()| length)
    }

    #[inline(always)]
    pub fn optional_id(&mut self) -> Result<Option<u32>> {
        match self.item()? {
            Item::Nil => Ok(None),
            Item::Node(id) => Ok(Some(id)),
            _ => Err(damaged("an item is of the wrong kind")),
        }
    }

    /// The next `count` items, which this passes over.
    pub fn run(&mut self, count: usize) -> Result<Items<'b>> {
        let start = self.0;
        (0..count).try_for_each(|_| self.item().map(drop))?;
        Ok(Items(&start[..start.len() - self.0.len()]))
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }
}

impl<'b> Iterator for Items<'b> {
    type Item = Item<'b>;

    #[inline(always)]
    fn next(&mut self) -> Option<Item<'b>> {
        let &first = self.0.split_off_first()?;
        Some(match first {
            tag::COUNT.. => {
                let number = match first & tag::LARGE {
                    tag::LARGE => self.varint()?,
                    small => small.into(),
                };
                match first & !tag::LARGE {
                    tag::COUNT => Item::Count(number),
                    tag::HIDDEN => Item::Hidden(number),
                    _ => Item::Int(number::narrow_int(number::unzigzag(number))?),
                }
            }
            tag::NIL => Item::Nil,
            tag::FALSE | tag::TRUE => Item::Bool(first == tag::TRUE),
            tag::FLOAT => {
                let mut bytes = [0; 8];
                bytes[..size_of::<Float>()]
                    .copy_from_slice(self.0.split_off(..size_of::<Float>())?);
                Item::Float(u64::from_le_bytes(bytes))
            }
            tag::LIGHT => Item::Light(self.varint()?),
            tag::VECTOR => Item::Vector(
                self.counted()
                    .filter(|it| matches!(it.len(), 8 | 12 | 16))?,
            ),
            tag::TRANSFORM => Item::Transform(
                self.counted()
                    .filter(|it| matches!(it.len(), 16 | 36 | 64))?,
            ),
            tag::NODE => Item::Node(self.varint()?.try_into().ok()?),
            tag::TEXT => Item::Text(self.counted()?),
            _ => return None,
        })
    }
}

/// The lanes in some bytes, followed by zeros.
#[inline]
pub fn lanes_of<const MOST: usize>(bytes: &[u8]) -> [f32; MOST] {
    let lanes = bytes.as_chunks().0;
    std::array::from_fn(|at| lanes.get(at).map_or(0.0, |&lane| f32::from_le_bytes(lane)))
}

#[derive(Clone, Copy)]
pub struct Node<'b> {
    pub kind: Kind,
    pub items: Items<'b>,
}

/// The nodes of an image, which has passed the checks of its header. The first has the roots.
pub struct Document<'b> {
    pub is_image: bool,
    pub nodes: Vec<Node<'b>>,
    /// By node, in order.
    pub addresses: Vec<(u32, u64)>,
}

impl<'b> Document<'b> {
    pub fn read(bytes: &'b [u8]) -> Result<Document<'b>> {
        let refuse = |reason: String| Err(Error::runtime(reason));
        if !bytes.starts_with(MAGIC) && (bytes.is_empty() || !MAGIC.starts_with(bytes)) {
            return refuse("this is not an image".into());
        } else if bytes.len() < HEADER_BYTES {
            return refuse("the image is truncated".into());
        }
        let (header, body) = bytes.split_at(HEADER_BYTES);
        let [version, bits, form] = [0, 1, 2].map(|at| header[MAGIC.len() + at]);
        let length = header[LENGTH_AT..]
            .first_chunk()
            .map_or(0, |&length| u64::from_le_bytes(length));
        if version > VERSION {
            refuse(format!(
                "the image is in format version {version}, newer than this release's {VERSION}"
            ))
        } else if checksum_of(bytes) != header[CHECKSUM_AT..] || length != body.len() as u64 {
            match length > body.len() as u64 {
                true => refuse("the image is truncated".into()),
                false => Err(damaged("its checksum is wrong")),
            }
        } else if bits != NUMBER_BITS {
            refuse(format!(
                "the image has {bits}-bit numbers, and this build has {NUMBER_BITS}-bit numbers"
            ))
        } else {
            require(version > 0, "its version is 0")?;
            Document::of_body(body, form == Form::Image as u8)
                .ok_or_else(|| damaged("its nodes cannot be told apart"))
        }
    }

    pub fn of_body(body: &'b [u8], is_image: bool) -> Option<Document<'b>> {
        let (mut rest, mut nodes, mut addresses) = (Items(body), Vec::new(), Vec::new());
        while let Some(&first) = rest.0.split_off_first() {
            let id = u32::try_from(nodes.len()).ok()?;
            if first & HAS_ADDRESS != 0 {
                addresses.push((id, rest.varint()?));
            }
            nodes.try_reserve(1).ok()?;
            nodes.push(Node {
                kind: *KINDS.get(usize::from(first & !HAS_ADDRESS))?,
                items: Items(rest.counted()?),
            });
        }
        (nodes.first()?.kind == Kind::Roots).then_some(Document {
            is_image,
            nodes,
            addresses,
        })
    }

    /// The items of a node that must be of this kind.
    #[inline]
    pub fn items(&self, id: u32, kind: Kind) -> Result<Items<'b>> {
        let node = self.nodes.get(id as usize).filter(|node| node.kind == kind);
        node.map(|node| node.items)
            .ok_or_else(|| damaged("a node is missing or of the wrong kind"))
    }

    pub fn address(&self, id: u32) -> Option<u64> {
        let position = self
            .addresses
            .binary_search_by_key(&id, |&(id, _)| id)
            .ok()?;
        Some(self.addresses[position].1)
    }
}

/// How both kinds of table start.
pub struct TableHead {
    pub metatable: Option<u32>,
    pub flags: u64,
    pub declaration: Option<u32>,
    /// For `Kind::Pairs`, the record of which it is an instance.
    pub layout: Option<u32>,
    pub length: u64,
}

impl TableHead {
    #[inline(always)]
    pub fn read(items: &mut Items) -> Result<TableHead> {
        Ok(TableHead {
            metatable: items.optional_id()?,
            flags: items.number()?,
            declaration: items.optional_id()?,
            layout: items.optional_id()?,
            length: items.number()?,
        })
    }
}

/// One frame of a thread, as it is stored.
pub struct StoredFrame<'b> {
    pub kind: crate::object::FrameKind,
    pub callee: Item<'b>,
    /// A script's position, the continuation, or the error that variables are being closed for.
    pub detail: Item<'b>,
    /// Its caller takes the opposite of its result.
    pub is_negated: bool,
    /// Each is a mod, and whether an error has ended that call.
    pub crossings: Items<'b>,
    pub varargs: Items<'b>,
    pub values: Items<'b>,
    pub arguments: u32,
    /// Each is a register and its upvalue.
    pub open: Items<'b>,
    pub closing: Items<'b>,
}

impl<'b> StoredFrame<'b> {
    pub fn read(items: &mut Items<'b>) -> Result<StoredFrame<'b>> {
        let run = |items: &mut Items<'b>, each: usize| {
            items
                .length()
                .and_then(|count| items.run(count.saturating_mul(each)))
        };
        Ok(StoredFrame {
            kind: *FRAME_KINDS
                .get(items.small::<usize>()?)
                .ok_or_else(|| damaged("a frame is of no kind"))?,
            callee: items.item()?,
            detail: items.item()?,
            is_negated: items.flag()?,
            crossings: run(items, 3)?,
            varargs: run(items, 1)?,
            values: run(items, 1)?,
            arguments: items.small()?,
            open: run(items, 2)?,
            closing: run(items, 1)?,
        })
    }
}

/// How many items a thread has before its frames: its status, whether it has failed, its error, its
/// resumer, its hook, and the name and flags of its maker.
pub const THREAD_HEAD: usize = 7;
