//! Alternates the contestants of a suite on fresh databases and compares their medians.
//!
//! `benches/run` builds the contestants, starts PostgreSQL, and calls this.

mod database;
mod options;
mod report;
mod samples;
mod suite;
mod suites;
mod trial;

use anyhow::Result;

use crate::options::Options;
use crate::samples::Samples;

fn main() -> Result<()> {
    let options = Options::parse(std::env::args().skip(1))?;
    let samples = Samples::collect(&options)?;
    let standings = options.cases.iter().map(|case| samples.standing(case));
    let standings = standings.collect::<Result<Vec<_>>>()?;
    match options.json {
        true => standings.iter().for_each(|standing| println!("{}", standing.json())),
        false => print!("{}", report::table(&standings)),
    }
    Ok(())
}
