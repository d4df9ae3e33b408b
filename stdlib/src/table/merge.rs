//! A stable merge sort that spends as few comparisons as it can, since each one calls a script.
//!
//! The standard library's sorts cannot stop at an error, and may panic if the order is
//! inconsistent. Here no index depends on the order making sense.

use std::hint::select_unpredictable;

/// Parts up to this long are sorted by binary insertion, which compares less than merging does.
const SHORT: usize = 32;

/// Sorts `items`, using `spare`, which must be at least half as long. After an error, `items`
/// holds nothing of use.
pub(super) fn sort<T: Copy, E>(
    items: &mut [T],
    spare: &mut [T],
    less: &mut impl FnMut(T, T) -> Result<bool, E>,
) -> Result<(), E> {
    if items.len() <= SHORT {
        return insert_each(items, less);
    }
    let middle = items.len() / 2;
    sort(&mut items[..middle], spare, less)?;
    sort(&mut items[middle..], spare, less)?;
    if less(items[middle], items[middle - 1])? {
        let left = &mut spare[..middle];
        left.copy_from_slice(&items[..middle]);
        merge(left, items, less)?;
    }
    Ok(())
}

fn insert_each<T: Copy, E>(
    items: &mut [T],
    less: &mut impl FnMut(T, T) -> Result<bool, E>,
) -> Result<(), E> {
    // While the items are found in order, one comparison each is enough.
    let mut is_in_order = true;
    for next in 1..items.len() {
        let item = items[next];
        let (mut low, mut high) = (0, next);
        if is_in_order {
            if !less(item, items[next - 1])? {
                continue;
            }
            is_in_order = false;
            high -= 1;
        }
        while low < high {
            let middle = low.midpoint(high);
            let is_before = less(item, items[middle])?;
            (low, high) = select_unpredictable(is_before, (low, middle), (middle + 1, high));
        }
        items.copy_within(low..next, low + 1);
        items[low] = item;
    }
    Ok(())
}

/// Merges `left` with the part of `items` that follows as many places.
fn merge<T: Copy, E>(
    left: &[T],
    items: &mut [T],
    less: &mut impl FnMut(T, T) -> Result<bool, E>,
) -> Result<(), E> {
    let (mut from_left, mut from_right, mut to) = (0, left.len(), 0);
    while let (Some(&first), Some(&second)) = (left.get(from_left), items.get(from_right)) {
        let takes_second = less(second, first)?;
        items[to] = select_unpredictable(takes_second, second, first);
        from_left += usize::from(!takes_second);
        from_right += usize::from(takes_second);
        to += 1;
    }
    items[to..from_right].copy_from_slice(&left[from_left..]);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(seed: &mut u32) -> u32 {
        *seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        *seed >> 16
    }

    /// Gives the number of comparisons.
    fn sort_by<T: Copy>(items: &mut [T], mut less: impl FnMut(T, T) -> bool) -> usize {
        let mut count = 0;
        let mut counted = |a, b| {
            count += 1;
            Ok::<_, ()>(less(a, b))
        };
        let mut spare = items[..items.len() / 2].to_vec();
        sort(items, &mut spare, &mut counted).unwrap();
        count
    }

    #[test]
    fn sorts_stably_at_every_length() {
        let mut seed = 1;
        for length in 0..200 {
            let mut items: Vec<_> = (0..length)
                .map(|place| (noise(&mut seed) % 20, place))
                .collect();
            let mut expected = items.clone();
            expected.sort_unstable();
            sort_by(&mut items, |a, b| a.0 < b.0);
            assert_eq!(items, expected);
        }
    }

    #[test]
    fn compares_little() {
        let mut seed = 2;
        let mut items: Vec<_> = (0..1024).map(|_| noise(&mut seed)).collect();
        assert!(sort_by(&mut items, |a, b| a < b) < 9 * 1024);
        assert_eq!(sort_by(&mut items, |a, b| a < b), 1023);
        assert!(sort_by(&mut items, |a, b| a > b) < 9 * 1024);
    }

    #[test]
    fn an_inconsistent_order_loses_no_item() {
        let mut seed = 3;
        let mut items: Vec<_> = (0..500).collect();
        sort_by(&mut items, |_, _| noise(&mut seed).is_multiple_of(2));
        items.sort_unstable();
        assert!(items.into_iter().eq(0..500));
    }
}
