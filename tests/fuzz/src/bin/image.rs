//! An image is refused and leaves the VM as it was, or else runs without a crash. It needs no corpus.
#![no_main]

#[path = "../forgeries/mod.rs"]
mod forgeries;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target, fuzzer_mutate};

static ALL: AtomicU64 = AtomicU64::new(1);
static LOADED: AtomicU64 = AtomicU64::new(0);

fuzz_target!(|image: &[u8]| -> Corpus {
    let has_loaded = forgeries::run(image).is_some();
    let loaded = LOADED.fetch_add(has_loaded.into(), Relaxed);
    let all = ALL.fetch_add(1, Relaxed);
    if all.is_multiple_of(2000) {
        eprintln!("{loaded} of {all} images have loaded");
    }
    // What is made from a refused image is nearly always refused too, and so never runs.
    match has_loaded {
        true => Corpus::Keep,
        false => Corpus::Reject,
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let size = if random.u8(..10) == 0 {
        fuzzer_mutate(data, size, max_size)
    } else {
        let image = forgeries::mutate(&data[..size], &mut random);
        let size = image.len().min(max_size);
        data[..size].copy_from_slice(&image[..size]);
        size
    };
    perilune_vm::seal(&mut data[..size]);
    size
});
