//! The generator xoshiro256**, by Blackman and Vigna.

use perilune_vm::{Rollback, UserData};

#[derive(Clone)]
pub(crate) struct Generator(pub [u64; 4]);

impl UserData for Generator {
    const NAME: &'static str = "math.random";
    const ROLLBACK: Rollback<Self> = Rollback::cloned().with_bytes(
        |it: &Generator, out| out.extend(it.0.map(u64::to_le_bytes).as_flattened()),
        |bytes| match bytes.as_chunks() {
            // From all zeros it never moves.
            (&[a, b, c, d], []) if bytes.iter().any(|&byte| byte != 0) => {
                Some(Generator([a, b, c, d].map(u64::from_le_bytes)))
            }
            _ => None,
        },
    );
}

impl Generator {
    #[inline]
    pub fn next(&mut self) -> u64 {
        let [a, b, c, d] = self.0;
        self.0 = [
            a ^ b ^ d,
            a ^ b ^ c,
            a ^ c ^ b << 17,
            (b ^ d).rotate_left(45),
        ];
        b.wrapping_mul(5).rotate_left(7).wrapping_mul(9)
    }

    /// Makes `bits` uniform in `0..=span`, by drawing again while they fall outside.
    #[inline]
    pub fn project(&mut self, mut bits: u64, span: u64) -> u64 {
        let mask = u64::MAX.unbounded_shr(span.leading_zeros());
        while bits & mask > span {
            bits = self.next();
        }
        bits & mask
    }
}

/// A float in [0, 1), from the highest bits.
#[inline]
pub(crate) fn fraction(bits: u64) -> perilune_vm::Float {
    use perilune_vm::Float;
    (bits >> (u64::BITS - Float::MANTISSA_DIGITS)) as Float * (Float::EPSILON / 2.0)
}
