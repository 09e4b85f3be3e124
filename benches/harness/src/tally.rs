//! Proof that each job of a run turned up exactly once.

use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::SeqCst};

use anyhow::{Result, bail, ensure};

/// Takes a byte a job, so that it hardly shows in a memory figure.
pub struct Tally {
    counts: Vec<AtomicU8>,
    total: AtomicUsize,
}

impl Tally {
    pub fn new(jobs: usize) -> Self {
        Self { counts: (0..jobs).map(|_| AtomicU8::new(0)).collect(), total: AtomicUsize::new(0) }
    }

    /// Counts one job, and says whether that made the expected total.
    pub fn mark(&self, index: usize) -> bool {
        if let Some(count) = self.counts.get(index) {
            count.fetch_add(1, SeqCst);
        }
        self.total.fetch_add(1, SeqCst) + 1 == self.counts.len()
    }

    /// `place` says in the error where the jobs were counted.
    pub fn check(&self, place: &str) -> Result<()> {
        let (total, jobs) = (self.total.load(SeqCst), self.counts.len());
        ensure!(total == jobs, "{total} jobs seen {place}, expected {jobs}");
        match self.counts.iter().map(|count| count.load(SeqCst)).zip(0..).find(|&(n, _)| n != 1) {
            Some((times, index)) => bail!("job {index} seen {times} times {place}, expected once"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(indexes: &[usize]) -> bool {
        let tally = Tally::new(3);
        for &index in indexes {
            tally.mark(index);
        }
        tally.check("here").is_ok()
    }

    #[test]
    fn only_each_job_once_passes() {
        assert!(passes(&[2, 0, 1]));
        for wrong in [&[0, 1][..], &[0, 1, 1], &[0, 1, 7], &[0, 1, 2, 2], &[0, 1, 2, 7]] {
            assert!(!passes(wrong), "{wrong:?}");
        }
    }
}
