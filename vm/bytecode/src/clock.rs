//! The time, also on a target where `std` panics when asked for it.

use std::time::Duration;

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub use self::supplied::*;
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub use self::system::*;

/// Gives the time since 1970 began in UTC.
pub type Source = fn() -> Duration;

pub const MISSING: &str = "there is no clock (the host can supply one with perilune::set_clock)";

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
mod system {
    pub use std::time::Instant;
    use std::time::{SystemTime, UNIX_EPOCH};

    pub fn supply(_: super::Source) {}

    pub fn exists() -> bool {
        true
    }

    /// The seconds since 1970 began in UTC.
    pub fn calendar_time() -> Option<i64> {
        Some(match SystemTime::now().duration_since(UNIX_EPOCH) {
            Ok(after) => after.as_secs().cast_signed(),
            Err(before) => -before.duration().as_secs().cast_signed(),
        })
    }
}

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
mod supplied {
    use std::sync::{Mutex, PoisonError};
    use std::time::Duration;

    use super::Source;

    static SOURCE: Mutex<Option<Source>> = Mutex::new(None);

    pub fn supply(source: Source) {
        *SOURCE.lock().unwrap_or_else(PoisonError::into_inner) = Some(source);
    }

    fn source() -> Option<Source> {
        *SOURCE.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn exists() -> bool {
        source().is_some()
    }

    pub fn calendar_time() -> Option<i64> {
        source().map(|now| now().as_secs().cast_signed())
    }

    /// With no clock, no time passes.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub struct Instant(Duration);

    impl Instant {
        pub fn now() -> Instant {
            Instant(source().map_or(Duration::ZERO, |now| now()))
        }

        pub fn elapsed(&self) -> Duration {
            Instant::now() - *self
        }
    }

    impl std::ops::Sub for Instant {
        type Output = Duration;

        fn sub(self, earlier: Instant) -> Duration {
            self.0.saturating_sub(earlier.0)
        }
    }
}
