//! How many pages of the system's memory a VM's blocks keep resident.
//!
//! The memory limit counts blocks. A script that keeps a few small ones among many that it drops
//! pins pages which no larger block can use, so a VM with a limit counts its pages as well.

use std::ops::Range;

use hashbrown::HashMap;

const PAGE_BYTES: usize = 4096;
const REGION_PAGES: usize = u64::BITS as usize;

struct Region {
    /// How many blocks overlap each page.
    blocks: [u16; REGION_PAGES],
    /// A bit for each page that has had a block since the last trim.
    touched: u64,
}

#[derive(Default)]
pub struct Footprint {
    regions: HashMap<usize, Region>,
    pinned_pages: usize,
    touched_pages: usize,
}

/// Each region that a block overlaps, with the pages of it that the block does.
fn regions_of(address: usize, bytes: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let pages = address / PAGE_BYTES..if bytes > 0 {
        (address + bytes).div_ceil(PAGE_BYTES)
    } else {
        0
    };
    (pages.start / REGION_PAGES..pages.end.div_ceil(REGION_PAGES)).map(move |region| {
        let first = region * REGION_PAGES;
        (
            region,
            pages.start.saturating_sub(first)..(pages.end - first).min(REGION_PAGES),
        )
    })
}

impl Footprint {
    /// The bytes of the pages that have blocks.
    pub fn pinned(&self) -> usize {
        self.pinned_pages * PAGE_BYTES
    }

    /// The bytes of the pages that have had blocks, and that the allocator may still hold.
    pub fn vacated(&self) -> usize {
        (self.touched_pages - self.pinned_pages) * PAGE_BYTES
    }

    pub fn add(&mut self, address: usize, bytes: usize) {
        for (number, pages) in regions_of(address, bytes) {
            if self.regions.try_reserve(1).is_err() {
                return;
            }
            let region = self.regions.entry(number).or_insert(Region {
                blocks: [0; REGION_PAGES],
                touched: 0,
            });
            for page in pages {
                self.pinned_pages += usize::from(region.blocks[page] == 0);
                self.touched_pages += usize::from(region.touched >> page & 1 == 0);
                region.blocks[page] += 1;
                region.touched |= 1 << page;
            }
        }
    }

    /// A block from before the limit was set is not known, and at worst frees a page too early.
    pub fn remove(&mut self, address: usize, bytes: usize) {
        for (number, pages) in regions_of(address, bytes) {
            let Some(region) = self.regions.get_mut(&number) else {
                continue;
            };
            for blocks in &mut region.blocks[pages] {
                self.pinned_pages -= usize::from(*blocks == 1);
                *blocks = blocks.saturating_sub(1);
            }
        }
    }

    /// Has the allocator give the vacated pages back to the system. Only glibc's needs telling.
    #[cold]
    pub fn trim(&mut self) {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        {
            // SAFETY: this is glibc's signature, and it may be called at any time with any value.
            unsafe extern "C" {
                safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
            }
            malloc_trim(0);
        }
        self.regions.retain(|_, region| {
            let pinned = region
                .blocks
                .iter()
                .enumerate()
                .map(|(page, &blocks)| u64::from(blocks > 0) << page);
            region.touched = pinned.sum();
            region.touched != 0
        });
        self.touched_pages = self.pinned_pages;
    }
}

#[test]
fn a_page_is_pinned_while_any_block_overlaps_it() {
    let (mut footprint, edge) = (Footprint::default(), REGION_PAGES * PAGE_BYTES);
    footprint.add(edge - 100, 100 + 2 * PAGE_BYTES + 1);
    footprint.add(edge - 200, 100);
    footprint.add(5, 0);
    assert_eq!(
        (footprint.pinned(), footprint.vacated()),
        (4 * PAGE_BYTES, 0)
    );
    footprint.remove(edge - 100, 100 + 2 * PAGE_BYTES + 1);
    footprint.remove(9 * edge, 10);
    assert_eq!(
        (footprint.pinned(), footprint.vacated()),
        (PAGE_BYTES, 3 * PAGE_BYTES)
    );
    footprint.trim();
    assert_eq!((footprint.pinned(), footprint.vacated()), (PAGE_BYTES, 0));
}
