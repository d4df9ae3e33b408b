//! What the module imports. The page only reads the bytes that it is pointed to, and keeps no pointer.

use std::io;

use perilune::glam::Vec2;

mod imports {
    #[link(wasm_import_module = "page")]
    unsafe extern "C" {
        pub safe fn now() -> f64;
        pub safe fn print(text: *const u8, length: usize);
        pub safe fn fail(text: *const u8, length: usize);
        #[cfg(feature = "compiler")]
        pub safe fn list(text: *const u8, length: usize);
        #[cfg(feature = "compiler")]
        pub safe fn mark(start: usize, end: usize, text: *const u8, length: usize);
        pub safe fn set_colour(name: *const u8, length: usize) -> bool;
        pub safe fn rect(x: f32, y: f32, width: f32, height: f32);
        pub safe fn circle(x: f32, y: f32, radius: f32);
        pub safe fn line(x: f32, y: f32, end_x: f32, end_y: f32);
        pub safe fn text(x: f32, y: f32, text: *const u8, length: usize);
        pub safe fn is_down(key: *const u8, length: usize) -> bool;
        pub safe fn pointer(axis: u32) -> f32;
    }
}

pub use imports::{circle, line, now, rect};

pub struct Output;

impl io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        imports::print(bytes.as_ptr(), bytes.len());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn fail(message: &[u8]) {
    imports::fail(message.as_ptr(), message.len());
}

#[cfg(feature = "compiler")]
pub fn list(listing: &str) {
    imports::list(listing.as_ptr(), listing.len());
}

#[cfg(feature = "compiler")]
pub fn mark(bytes: std::ops::Range<usize>, message: &str) {
    imports::mark(bytes.start, bytes.end, message.as_ptr(), message.len());
}

/// False if CSS has no such colour.
pub fn set_colour(name: &str) -> bool {
    imports::set_colour(name.as_ptr(), name.len())
}

pub fn text(at: Vec2, text: &[u8]) {
    imports::text(at.x, at.y, text.as_ptr(), text.len());
}

pub fn is_down(key: &str) -> bool {
    imports::is_down(key.as_ptr(), key.len())
}

pub fn pointer() -> Vec2 {
    Vec2::new(imports::pointer(0), imports::pointer(1))
}
