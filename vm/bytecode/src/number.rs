pub type Int = i64;
pub type Float = f64;
