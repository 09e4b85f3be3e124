//! The kinds of fault. Each is over when its function returns.

mod database;
mod handlers;
mod network;
mod processes;

use std::time::Duration;

use clap::ValueEnum;
use fastrand::Rng;

use crate::Fallible;
use crate::fleet::{LEASE, Process};
use crate::round::Round;
use crate::store::Kind;

/// Long enough for a lease to expire and be recovered.
const PAST_THE_LEASE: Duration = LEASE.saturating_add(Duration::from_millis(1200));

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    Kill,
    Freeze,
    Pause,
    Deploy,
    Block,
    Abort,
    Hang,
    Cut,
    LoseReplies,
    Stall,
    BlackHole,
    Crash,
    Promote,
    ReadOnly,
    FileLimit,
    Lock,
}

impl Fault {
    /// The kinds to use on a store. A black hole takes too long for a short run, unless asked for.
    pub fn deck(store: Kind, only: &[Self], long: bool) -> Vec<Self> {
        use Fault::*;
        let applies = |fault: &Self| match fault {
            Cut | LoseReplies | Stall | BlackHole | Crash | Promote | ReadOnly => {
                store == Kind::Postgres
            }
            FileLimit => store == Kind::Sqlite && cfg!(target_os = "linux"),
            Lock => store == Kind::Sqlite,
            Kill | Freeze | Pause | Deploy | Block | Abort | Hang => true,
        };
        let wanted = |fault: &Self| match only {
            [] => long || *fault != BlackHole,
            _ => only.contains(fault),
        };
        Self::value_variants().iter().copied().filter(applies).filter(wanted).collect()
    }

    /// Deals from one shuffled deck after another, so every kind comes soon. The slow kinds are only
    /// in every fourth.
    pub fn deal(deck: &[Self], count: usize, random: &mut Rng) -> Vec<Self> {
        let shuffled = |number: usize| {
            let mut deck = deck.to_vec();
            deck.retain(|it| {
                number.is_multiple_of(4) || !matches!(it, Self::BlackHole | Self::Promote)
            });
            random.shuffle(&mut deck);
            deck
        };
        (0..).flat_map(shuffled).take(count).collect()
    }

    /// No other fault of the same burst has `worker` as its victim.
    pub async fn inject(self, round: &Round, worker: &Process, mut random: Rng) -> Fallible {
        tokio::time::sleep(Duration::from_millis(random.u64(100..700))).await;
        let random = &mut random;
        let injected = match self {
            Self::Kill => processes::kill(round, worker, random).await,
            Self::Freeze => processes::freeze(round, worker, random).await,
            Self::Pause => processes::pause(round, worker, random).await,
            Self::Deploy => processes::deploy(round, worker).await,
            Self::Block => handlers::block(round, worker, random).await,
            Self::Abort => handlers::abort(round, worker, random).await,
            Self::Hang => handlers::hang(round, worker, random).await,
            Self::Cut => network::cut(round, random).await,
            Self::LoseReplies => network::lose_replies(round, random).await,
            Self::Stall => network::stall(worker, random).await,
            Self::BlackHole => network::black_hole(round).await,
            Self::Crash => database::crash(round, random).await,
            Self::Promote => database::promote(round).await,
            Self::ReadOnly => database::read_only(round).await,
            Self::FileLimit => database::file_limit(round).await,
            Self::Lock => database::lock(round).await,
        };
        injected.map_err(|error| format!("{self:?}: {error}").into())
    }
}
