//! The memory of a VM that takes snapshots: chunks whose contents can be copied out, and back to the
//! same addresses.
//!
//! - A chunk is a row of blocks, each after a header with its size, and then a header of size 0.
//! - No two free blocks are neighbours. A free one has the links of its list, and ends with its size.
//! - All else that the arena knows is in [`Lists`], which is plain data.

use std::alloc::Layout;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::rc::Rc;

use allocator_api2::alloc::{AllocError, Allocator, Global};

use super::OutOfMemory;
use super::supply::Supply;

const ALIGNMENT: usize = 16;
const WORD: usize = 8;
const MIN_BLOCK: usize = 4 * WORD;
const NEXT: usize = WORD;
const PREVIOUS: usize = 2 * WORD;

const FREE: usize = 1;
const AFTER_FREE: usize = 2;
const FIRST: usize = 4;

/// Smaller blocks have a list for each size. Larger ones have eight for each power of two.
const EXACT_BELOW: usize = 1024;
const LISTS: usize = 320;
/// How many blocks of a list are tried, before one of a larger list is taken.
const TRIES: usize = 4;
const CHUNK_BYTES: Range<usize> = 256 << 10..64 << 20;
/// A smaller free block is as quickly copied as left out.
const MIN_HOLE: usize = 2048;

#[derive(Clone, Copy)]
struct Lists {
    heads: [usize; LISTS],
    /// A bit for each list that has a block.
    filled: [u64; LISTS / 64],
}

/// It stays at its address while the arena or any copy has it.
struct Chunk {
    start: NonNull<u8>,
    layout: Layout,
    /// `None` if it is from the global allocator.
    supply: Option<NonNull<Supply>>,
}

pub struct Arena {
    lists: Lists,
    /// By address.
    chunks: Vec<Rc<Chunk>>,
    /// The last that came free, so that a heap which hovers at a chunk's end keeps its pages.
    spare: Option<Chunk>,
    bytes: usize,
}

/// What an arena held at one time.
pub struct ArenaCopy {
    lists: Lists,
    chunks: Vec<Rc<Chunk>>,
    runs: Vec<Range<usize>>,
    pub contents: Vec<MaybeUninit<u8>>,
}

impl Chunk {
    fn range(&self) -> Range<usize> {
        let start = self.start.as_ptr().expose_provenance();
        start..start + self.layout.size()
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: it came from there with this layout, and a supply outlives its arena and all copies.
        unsafe {
            match self.supply {
                Some(supply) => supply.as_ref().deallocate(self.start, self.layout),
                None => Global.deallocate(self.start, self.layout),
            }
        }
    }
}

/// # Safety
/// `address` is that of a header, link or final size in a chunk. This holds for `write` too.
#[inline(always)]
unsafe fn read(address: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { ptr::with_exposed_provenance::<usize>(address).read() }
}

#[inline(always)]
unsafe fn write(address: usize, word: usize) {
    // SAFETY: the caller's promise.
    unsafe { ptr::with_exposed_provenance_mut::<usize>(address).write(word) }
}

fn size_in(header: usize) -> usize {
    header & !(ALIGNMENT - 1)
}

fn list_of(size: usize) -> usize {
    if size < EXACT_BELOW {
        return size / ALIGNMENT;
    }
    let power = size.ilog2();
    let above = (power - EXACT_BELOW.ilog2()) as usize * 8 + (size >> (power - 3) & 7);
    (EXACT_BELOW / ALIGNMENT + above).min(LISTS - 1)
}

fn block_size(layout: Layout) -> Result<usize, AllocError> {
    let size = (layout.size() + WORD)
        .next_multiple_of(ALIGNMENT)
        .max(MIN_BLOCK);
    (layout.align() <= ALIGNMENT)
        .then_some(size)
        .ok_or(AllocError)
}

impl Lists {
    /// # Safety
    /// `block` has `size` bytes that nothing uses, between blocks that are not free.
    unsafe fn add(&mut self, block: usize, size: usize, first: usize) {
        let list = list_of(size);
        let next = std::mem::replace(&mut self.heads[list], block);
        self.filled[list / 64] |= 1 << (list % 64);
        // SAFETY: the caller's promise, and a header follows every block.
        unsafe {
            write(block, size | FREE | first);
            write(block + NEXT, next);
            write(block + PREVIOUS, 0);
            write(block + size - WORD, size);
            write(block + size, read(block + size) | AFTER_FREE);
            if next != 0 {
                write(next + PREVIOUS, block);
            }
        }
    }

    /// Takes a block off its list, and gives its size.
    ///
    /// # Safety
    /// It is free.
    unsafe fn remove(&mut self, block: usize) -> usize {
        // SAFETY: a free block has links, to other free blocks.
        unsafe {
            let (size, next, previous) = (
                size_in(read(block)),
                read(block + NEXT),
                read(block + PREVIOUS),
            );
            if next != 0 {
                write(next + PREVIOUS, previous);
            }
            if previous != 0 {
                write(previous + NEXT, next);
            } else {
                let list = list_of(size);
                self.heads[list] = next;
                self.filled[list / 64] &= !(u64::from(next == 0) << (list % 64));
            }
            size
        }
    }

    /// Each block of a list, with its size.
    fn blocks(&self, list: usize) -> impl Iterator<Item = (usize, usize)> {
        let listed = |block: usize| (block != 0).then_some(block);
        // SAFETY: lists link only free blocks.
        unsafe {
            std::iter::successors(listed(self.heads[list]), move |&block| {
                listed(read(block + NEXT))
            })
            .map(|block| (block, size_in(read(block))))
        }
    }

    fn find(&self, size: usize) -> Option<usize> {
        let own = list_of(size);
        if let Some((block, _)) = self
            .blocks(own)
            .take(TRIES)
            .find(|&(_, found)| found >= size)
        {
            return Some(block);
        }
        (own / 64..self.filled.len()).find_map(|word| {
            let larger = if word == own / 64 {
                !1 << (own % 64)
            } else {
                !0
            };
            let bits = self.filled[word] & larger;
            (bits != 0).then(|| self.heads[word * 64 + bits.trailing_zeros() as usize])
        })
    }

    /// Makes a block in use of `size` of the `room` bytes at `block`, and frees the rest.
    ///
    /// # Safety
    /// The room starts with a header, is on no list, and no free block follows it.
    unsafe fn occupy(&mut self, block: usize, room: usize, size: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            let flags = read(block) & (AFTER_FREE | FIRST);
            if room - size >= MIN_BLOCK {
                write(block, size | flags);
                self.add(block + size, room - size, 0);
            } else {
                write(block, room | flags);
                write(block + room, read(block + room) & !AFTER_FREE);
            }
        }
    }
}

fn contents(block: usize, layout: Layout) -> NonNull<[u8]> {
    let start = NonNull::new(ptr::with_exposed_provenance_mut(block + WORD));
    NonNull::slice_from_raw_parts(start.unwrap_or(NonNull::dangling()), layout.size())
}

impl Arena {
    pub fn new() -> Arena {
        Arena {
            lists: Lists {
                heads: [0; LISTS],
                filled: [0; LISTS / 64],
            },
            chunks: Vec::new(),
            spare: None,
            bytes: 0,
        }
    }

    /// Adds a chunk, and gives its one block. With no `most`, the system steps in for the supply.
    #[cold]
    fn grow(
        &mut self,
        size: usize,
        supply: &Supply,
        most: Option<usize>,
    ) -> Result<usize, AllocError> {
        let needed = size.checked_add(2 * WORD).ok_or(AllocError)?;
        let allowed = most.map_or(usize::MAX, |most| most.saturating_sub(self.bytes));
        if needed > allowed {
            return Err(AllocError);
        }
        let usual = (self.bytes / 4).clamp(CHUNK_BYTES.start, CHUNK_BYTES.end);
        let bytes = size_in(usual.min(allowed)).max(needed);
        let chunk = match self
            .spare
            .take()
            .filter(|it| (needed..=allowed).contains(&it.layout.size()))
        {
            Some(spare) => spare,
            None => {
                let layout = Layout::from_size_align(bytes, ALIGNMENT).map_err(|_| AllocError)?;
                let (start, supply) = match supply.allocate(layout) {
                    Err(_) if most.is_none() => (Global.allocate(layout)?, None),
                    start => (start?, Some(supply.into())),
                };
                let start = start.cast();
                Chunk {
                    start,
                    layout,
                    supply,
                }
            }
        };
        let Range { start, end } = chunk.range();
        // SAFETY: the chunk is unused, and has room for a block and the header after it.
        unsafe {
            write(end - WORD, 0);
            self.lists.add(start + WORD, end - start - 2 * WORD, FIRST);
        }
        self.bytes += end - start;
        let position = self
            .chunks
            .partition_point(|other| other.start < chunk.start);
        self.chunks.insert(position, Rc::new(chunk));
        Ok(start + WORD)
    }

    /// The chunks may take `most` bytes in all. A block without such a bound is never refused.
    pub fn allocate(
        &mut self,
        layout: Layout,
        supply: &Supply,
        most: Option<usize>,
    ) -> Result<NonNull<[u8]>, AllocError> {
        let size = block_size(layout)?;
        let block = self
            .lists
            .find(size)
            .map_or_else(|| self.grow(size, supply, most), Ok)?;
        // SAFETY: the block is free and large enough, so its neighbours are not free.
        unsafe {
            let room = self.lists.remove(block);
            self.lists.occupy(block, room, size);
        }
        Ok(contents(block, layout))
    }

    /// The size of a block in use, with any free one after it, which this takes off its list.
    ///
    /// # Safety
    /// `block` is in use.
    unsafe fn absorb_next(&mut self, block: usize) -> usize {
        // SAFETY: a header follows every block.
        unsafe {
            let size = size_in(read(block));
            match read(block + size) & FREE {
                0 => size,
                _ => size + self.lists.remove(block + size),
            }
        }
    }

    /// # Safety
    /// `start` came from this arena, and is not used again.
    pub unsafe fn deallocate(&mut self, start: NonNull<u8>) {
        let mut block = start.addr().get() - WORD;
        // SAFETY: the caller's promise, and a free block before this one ends with its size.
        unsafe {
            let mut size = self.absorb_next(block);
            if read(block) & AFTER_FREE != 0 {
                block -= read(block - WORD);
                size += self.lists.remove(block);
            }
            let first = read(block) & FIRST;
            if first == 0 || size_in(read(block + size)) != 0 {
                return self.lists.add(block, size, first);
            }
        }
        let position = self
            .chunks
            .partition_point(|chunk| chunk.range().end <= block);
        let chunk = self.chunks.remove(position);
        self.bytes -= chunk.layout.size();
        self.set_aside(chunk);
    }

    fn set_aside(&mut self, chunk: Rc<Chunk>) {
        let is_modest = chunk.layout.size() <= self.bytes.max(CHUNK_BYTES.start);
        if let Some(chunk) = Rc::into_inner(chunk).filter(|_| is_modest) {
            self.spare = Some(chunk);
        }
    }

    /// # Safety
    /// `start` came from this arena, with the layout `old`.
    pub unsafe fn resize(
        &mut self,
        start: NonNull<u8>,
        (old, new): (Layout, Layout),
        supply: &Supply,
        most: Option<usize>,
    ) -> Result<NonNull<[u8]>, AllocError> {
        let (block, size) = (start.addr().get() - WORD, block_size(new)?);
        // SAFETY: the caller's promise. A copy takes only what both blocks hold.
        unsafe {
            let own = size_in(read(block));
            let after = read(block + own);
            if size <= own + size_in(after) * (after & FREE) {
                let room = self.absorb_next(block);
                self.lists.occupy(block, room, size);
                return Ok(contents(block, new));
            }
            let copy = self.allocate(new, supply, most)?;
            start.copy_to_nonoverlapping(copy.cast(), old.size().min(new.size()));
            self.deallocate(start);
            Ok(copy)
        }
    }

    /// Copies all but the insides of large free blocks, to `contents`, whose room is reused.
    pub fn save(&self, mut contents: Vec<MaybeUninit<u8>>) -> Result<ArenaCopy, OutOfMemory> {
        let large = (list_of(MIN_HOLE)..LISTS).flat_map(|list| self.lists.blocks(list));
        let mut holes: Vec<_> = large
            .map(|(block, size)| block + 3 * WORD..block + size - WORD)
            .collect();
        holes.sort_unstable_by_key(|hole| hole.start);
        let (mut holes, mut runs) = (holes.into_iter().peekable(), Vec::new());
        for chunk in &self.chunks {
            let mut rest = chunk.range();
            while let Some(hole) = holes.next_if(|hole| hole.start < rest.end) {
                runs.push(std::mem::replace(&mut rest.start, hole.end)..hole.start);
            }
            runs.push(rest);
        }
        let bytes: usize = runs.iter().map(Range::len).sum();
        contents.clear();
        if !(bytes..bytes.saturating_mul(3)).contains(&contents.capacity()) {
            contents = Vec::new();
            contents.try_reserve_exact(bytes + bytes / 4)?;
        }
        for run in &runs {
            // SAFETY: a run lies in a chunk, and any bytes may be read as ones that need no value.
            contents.extend_from_slice(unsafe {
                std::slice::from_raw_parts(ptr::with_exposed_provenance(run.start), run.len())
            });
        }
        Ok(ArenaCopy {
            lists: self.lists,
            chunks: self.chunks.clone(),
            runs,
            contents,
        })
    }

    /// # Safety
    /// The copy is this arena's. Whatever points into the arena goes back to that time with it.
    pub unsafe fn restore(&mut self, copy: &ArenaCopy) {
        let mut from = copy.contents.as_ptr();
        for run in &copy.runs {
            // SAFETY: the copy has kept its chunks, and has the runs one after the other.
            unsafe {
                from.copy_to_nonoverlapping(ptr::with_exposed_provenance_mut(run.start), run.len());
                from = from.add(run.len());
            }
        }
        self.lists = copy.lists;
        self.bytes = copy.chunks.iter().map(|chunk| chunk.layout.size()).sum();
        for chunk in std::mem::replace(&mut self.chunks, copy.chunks.clone()) {
            self.set_aside(chunk);
        }
    }
}

#[test]
fn blocks_keep_their_contents_through_churn_and_restores() {
    type Blocks = Vec<(NonNull<u8>, Layout, u8)>;
    let (supply, mut seed) = (Supply::new(None), 7_u64);
    let mut arena = Arena::new();
    let mut below = |end: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % end
    };
    let (mut blocks, mut copies): (Blocks, Vec<(ArenaCopy, Blocks)>) = Default::default();
    // SAFETY: the list has the blocks that are in use, with their layouts.
    unsafe {
        let check = |&(start, layout, filler): &(NonNull<u8>, Layout, u8)| {
            let bytes = std::slice::from_raw_parts(start.as_ptr(), layout.size());
            assert!(
                bytes.iter().all(|&byte| byte == filler) && start.addr().get() % ALIGNMENT == 0
            );
        };
        for round in 0..20_000 {
            let most = [40, 600, 9000, 400_000][below(31) / 10];
            let (layout, filler) = (Layout::array::<u8>(1 + below(most)).unwrap(), round as u8);
            let old = (!blocks.is_empty() && below(5) < 3)
                .then(|| blocks.swap_remove(below(blocks.len())));
            old.iter().for_each(check);
            let new = match old {
                Some((start, ..)) if below(3) > 0 => {
                    arena.deallocate(start);
                    continue;
                }
                Some((start, old, filler)) => {
                    let moved = arena
                        .resize(start, (old, layout), &supply, None)
                        .unwrap()
                        .cast();
                    check(&(
                        moved,
                        if old.size() < layout.size() {
                            old
                        } else {
                            layout
                        },
                        filler,
                    ));
                    moved
                }
                None => arena.allocate(layout, &supply, None).unwrap().cast(),
            };
            new.write_bytes(filler, layout.size());
            blocks.push((new, layout, filler));
            if below(400) == 0 {
                copies.push((arena.save(Vec::new()).unwrap(), blocks.clone()));
            } else if below(400) == 0 && !copies.is_empty() {
                let (copy, then) = &copies[below(copies.len())];
                arena.restore(copy);
                blocks.clone_from(then);
                blocks.iter().for_each(check);
            }
        }
        blocks
            .iter()
            .for_each(|&(start, ..)| arena.deallocate(start));
    }
    assert_eq!((arena.bytes, arena.lists.filled), (0, [0; LISTS / 64]));
}
