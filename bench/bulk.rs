//! Times bulk operations on typed arrays against the same loops in Rust with glam.

use std::hint::black_box;
use std::time::{Duration, Instant};

use perilune::glam::{Mat4, Quat, Vec3, Vec3A};
use perilune::{Lua, Result, Scope, TypeKind, Value, load};

const ELEMENTS: usize = 100_000;
const ROUNDS: usize = 300;
const STEP: f32 = 1.0 / 64.0;

fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn points<V: From<[f32; 3]>>() -> Vec<V> {
    let point = |index| V::from([index as f32, 1.0, (index % 100) as f32]);
    (0..ELEMENTS).map(point).collect()
}

/// Runs `call` on an array of points and `operand`, by turns with the two Rust loops.
fn compare<'s>(
    cx: &Scope<'s>,
    call: &str,
    operand: Value<'s>,
    packed_loop: impl Fn(&mut [Vec3]),
    aligned_loop: impl Fn(&mut [Vec3A]),
) -> Result<()> {
    let script = load(cx, format!("local a, b = ... a:{call}"), "=bench")?;
    let (array, mut packed, mut aligned) = (point_array(cx)?, points(), points());
    let mut best = [Duration::MAX; 3];
    for _ in 0..ROUNDS {
        let mut outcome = Ok(());
        let times = [
            time(|| outcome = cx.call(script.into(), (array, operand)).map(drop)),
            time(|| packed_loop(black_box(&mut packed))),
            time(|| aligned_loop(black_box(&mut aligned))),
        ];
        outcome?;
        best = std::array::from_fn(|index| best[index].min(times[index]));
    }
    for (index, &expected) in aligned.iter().enumerate() {
        assert_eq!(cx.get(array, index + 1)?, Value::Vec3(expected));
    }
    let [script, packed, aligned] = best.map(|time| time.as_secs_f64() * 1e6);
    let ratio = script / packed.min(aligned);
    println!("{call:<24} {script:>9.1} {packed:>9.1} {aligned:>9.1} {ratio:>6.2}");
    Ok(())
}

fn point_array<'s>(cx: &Scope<'s>) -> Result<Value<'s>> {
    let array = cx.array(TypeKind::Vec3, None, 0)?;
    for point in points::<Vec3A>() {
        array.push(cx, point)?;
    }
    Ok(array.into())
}

fn add_scaled<V: Copy + std::ops::AddAssign + std::ops::Mul<f32, Output = V>>(
    points: &mut [V],
    velocities: &[V],
) {
    let step = black_box(STEP);
    for (point, &velocity) in points.iter_mut().zip(velocities) {
        *point += velocity * step;
    }
}

fn transform<V: Copy>(points: &mut [V], matrix: Mat4, apply: impl Fn(&Mat4, V) -> V) {
    let matrix = black_box(matrix);
    for point in points {
        *point = apply(&matrix, *point);
    }
}

fn main() -> Result<()> {
    println!(
        "{:<24} {:>9} {:>9} {:>9} {:>6}",
        "microseconds", "Perilune", "Vec3", "Vec3A", "ratio"
    );
    Lua::new()?.scope(|cx| {
        let (packed, aligned) = (points::<Vec3>(), points::<Vec3A>());
        compare(
            cx,
            &format!("add_scaled(b, {STEP})"),
            point_array(cx)?,
            |points| add_scaled(points, &packed),
            |points| add_scaled(points, &aligned),
        )?;
        let matrix = Mat4::from_rotation_translation(Quat::from_rotation_y(0.1), Vec3::ONE);
        compare(
            cx,
            "transform_points(b)",
            perilune::IntoValue::into_value(matrix, cx)?,
            |points| transform(points, matrix, Mat4::transform_point3),
            |points| transform(points, matrix, Mat4::transform_point3a),
        )
    })
}
