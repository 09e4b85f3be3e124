//! The command line, and the plan that follows from it.

use std::time::Duration;

use clap::{Parser, value_parser};
use fastrand::Rng;

use crate::faults::Fault;
use crate::store::Kind;

/// Injects faults into real processes on throwaway databases, and checks what they did
#[derive(Parser)]
#[command(name = "scripts/faults")]
pub struct Options {
    /// At least 1,000,000 operations under 210 faults
    #[arg(long)]
    long: bool,
    /// Print the result as one line of JSON
    #[arg(long)]
    pub json: bool,
    /// Decides the load, and the order and victims of the faults
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Only this store [default: both, side by side]
    #[arg(long)]
    store: Option<Kind>,
    /// Only these kinds of fault, separated by commas
    #[arg(long, value_delimiter = ',', value_name = "KIND")]
    only: Vec<Fault>,
    /// How many operations to have acknowledged [default: 4000]
    #[arg(long, value_parser = value_parser!(u32).range(1..=20_000_000))]
    operations: Option<u32>,
    /// How many faults to inject [default: one of each kind]
    #[arg(long, value_parser = value_parser!(u32).range(1..=100_000))]
    faults: Option<u32>,
    /// Give up after this many minutes [default: 10, or 60 with --long]
    #[arg(long)]
    minutes: Option<u32>,
    /// Break the fence in the throwaway database, to see the checker fail
    #[arg(long, conflicts_with = "only")]
    break_fence: bool,
    /// After a clean run, forge its evidence against each check, and fail unless that is noticed
    #[arg(long, conflicts_with = "long")]
    forge: bool,
}

/// What happens on one store.
pub struct Plan {
    pub store: Kind,
    pub operations: usize,
    pub faults: Vec<Fault>,
    pub break_fence: bool,
    pub forge: bool,
    pub random: Rng,
}

impl Options {
    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(60) * self.minutes.unwrap_or(if self.long { 60 } else { 10 })
    }

    pub fn plans(&self) -> Vec<Plan> {
        let only = if self.break_fence { &[Fault::Freeze][..] } else { &self.only };
        let stores = [Kind::Postgres, Kind::Sqlite].into_iter();
        let decks: Vec<_> = stores
            .filter(|store| self.store.is_none_or(|wanted| wanted == *store))
            .map(|store| (store, Fault::deck(store, only, self.long)))
            .filter(|(_, deck)| !deck.is_empty())
            .collect();

        let kinds: usize = decks.iter().map(|(_, deck)| deck.len()).sum();
        let faults = self.faults.map_or(if self.long { 210 } else { kinds }, |it| it as usize);
        let operations = self.operations.unwrap_or(if self.long { 1_000_000 } else { 4000 });
        let plan = |(store, deck): (Kind, Vec<Fault>)| {
            let share = |total: usize| (total * deck.len()).div_ceil(kinds);
            let mut random = Rng::with_seed(self.seed.wrapping_mul(2) + store as u64);
            let faults = Fault::deal(&deck, share(faults), &mut random);
            let operations = share(operations as usize);
            let Self { break_fence, forge, .. } = *self;
            Plan { store, operations, faults, break_fence, forge, random }
        };
        decks.into_iter().map(plan).collect()
    }
}
