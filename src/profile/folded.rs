//! Folded stacks: `outer;inner microseconds` on each line.

use std::collections::BTreeMap;

use super::Profile;

pub fn write(profile: &Profile) -> String {
    let labels: Vec<_> = profile
        .names
        .iter()
        .map(|name| {
            // A line that starts with `#` is a comment.
            name.label().replace(';', "\\u{3b}").replace('#', "\\u{23}")
        })
        .collect();
    let mut stacks = BTreeMap::<String, f64>::new();
    for (stack, time) in &profile.recording.stacks {
        let frames: Vec<_> = stack
            .iter()
            .map(|&routine| labels[routine as usize].trim_start())
            .collect();
        *stacks.entry(frames.join(";")).or_default() += time / 1e3;
    }
    // Rounding the running sum keeps the total right, however many stacks are short.
    let (mut sum, mut text) = (0.0, String::new());
    for (stack, time) in stacks {
        let microseconds = f64::ceil(sum + time) - f64::ceil(sum);
        sum += time;
        if microseconds > 0.0 {
            text += &format!("{stack} {microseconds}\n");
        }
    }
    text
}
