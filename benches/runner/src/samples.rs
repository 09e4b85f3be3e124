//! Runs the trials and reduces their figures to medians.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::options::Options;
use crate::report::Standing;
use crate::suite::{Case, Entry};
use crate::trial::Trial;

pub struct Samples(HashMap<Trial, Vec<Value>>);

impl Samples {
    /// Stops at the first failure, since a missing peer would flatter the ratio.
    pub fn collect(options: &Options) -> Result<Self> {
        let mut samples = HashMap::<Trial, Vec<Value>>::new();
        let rounds = options.cases.iter().map(|case| options.runs(case)).max().unwrap_or(0);
        for round in 0..rounds {
            for case in options.cases.iter().filter(|case| round < options.runs(case)) {
                let mut trials: Vec<Trial> = options.trials(case).collect();
                // Nobody always goes first, or always follows a heavy case.
                let shift = round % trials.len();
                trials.rotate_left(shift);
                for trial in trials {
                    let runs = samples.entry(trial).or_default();
                    // Cases that read the same trial, as drain and memory do, share its runs.
                    if runs.len() == round {
                        let figures = trial.run().with_context(|| format!("{trial} failed"))?;
                        eprintln!("[{}/{rounds}] {trial}: {figures}", round + 1);
                        runs.push(figures);
                    }
                }
            }
        }
        Ok(Self(samples))
    }

    pub fn standing(&self, case: &'static Case) -> Result<Standing> {
        let mut medians = Vec::new();
        for Entry { name, trial, key } in case.entries() {
            let Some(runs) = self.0.get(&trial) else { continue };
            let values = runs.iter().map(|figures| figures[key].as_f64()).collect::<Option<_>>();
            let values = values.with_context(|| format!("{trial} did not report `{key}`"))?;
            medians.push((name, median(values)));
        }
        Ok(Standing { case, medians })
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::median;

    #[test]
    fn median_of_odd_and_even_counts() {
        assert_eq!(median(vec![9.0, 1.0, 2.0]), 2.0);
        assert_eq!(median(vec![9.0, 1.0, 2.0, 4.0]), 3.0);
    }
}
