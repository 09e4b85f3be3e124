//! Smaller sizes, for trying a case without waiting for it.

use std::env;
use std::num::NonZeroUsize;

use anyhow::{Context, Result};

/// `size`, divided by `BENCH_DIVISOR` if that is set.
pub fn scaled(size: usize) -> Result<usize> {
    let Ok(divisor) = env::var("BENCH_DIVISOR") else { return Ok(size) };
    let divisor: NonZeroUsize = divisor.parse().context("BENCH_DIVISOR must be above zero")?;
    let reduced = size.div_ceil(divisor.get());
    eprintln!("warning: BENCH_DIVISOR makes {size} into {reduced}, so this is no measurement");
    Ok(reduced)
}
