//! What has been timed on one database, in order.

use std::time::Instant;

use anyhow::{Context, Result};

const REPEATS: usize = 5;

#[derive(Default)]
pub struct Timings(pub Vec<(String, f64)>);

impl Timings {
    /// For work that is in proportion to the size. Its name gets a mark that says so.
    pub async fn bulk<T, E: Into<anyhow::Error>>(
        &mut self,
        name: &str,
        work: impl IntoFuture<Output = Result<T, E>>,
    ) -> Result<T> {
        let started = Instant::now();
        let result = work.await.map_err(Into::into).context(name.to_owned())?;
        self.0.push((format!("{name} *"), started.elapsed().as_secs_f64() * 1e3));
        Ok(result)
    }

    /// For work that should not depend on the size: the median of a few tries, which are numbered.
    pub async fn point<T, E: Into<anyhow::Error>>(
        &mut self,
        name: &str,
        mut work: impl AsyncFnMut(usize) -> Result<T, E>,
    ) -> Result<()> {
        let mut times = Vec::new();
        for round in 0..REPEATS {
            let started = Instant::now();
            work(round).await.map_err(Into::into).context(name.to_owned())?;
            times.push(started.elapsed());
        }
        times.sort();
        self.0.push((name.into(), times[REPEATS / 2].as_secs_f64() * 1e3));
        Ok(())
    }
}
