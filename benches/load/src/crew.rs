//! Workers in other processes.
//!
//! Each prints a line once it has connected, starts when it reads a line, and ends when its input
//! closes. Meanwhile it prints the indexes of the jobs it has run, so that one tally checks them all.

use std::io;
use std::process::{Stdio, exit};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;

use crate::drain;
use crate::load::Load;
use crate::operations::Sink;

/// Keeps the relay to a few writes, whatever the rate of jobs.
const RELAY_PAUSE: Duration = Duration::from_millis(5);

pub struct Crew(Mutex<Vec<Member>>);

struct Member {
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl Crew {
    /// Starts the processes and waits for them to connect, which the plain drain does not time either.
    pub async fn hire(size: usize) -> Result<Self> {
        let mut members = Vec::new();
        for _ in 0..size {
            let child = bench_harness::helper()?.stdin(Stdio::piped()).spawn()?;
            let (input, output) = child.stdin.zip(child.stdout).context("a worker has no pipes")?;
            let mut output = BufReader::new(output).lines();
            output.next_line().await?.context("a worker process could not connect")?;
            members.push(Member { input, output });
        }
        Ok(Self(Mutex::new(members)))
    }

    /// Starts their workers. It returns only if one of them fails.
    pub async fn work(&self) -> Result<()> {
        let mut members: JoinSet<_> = self.0.lock().await.drain(..).map(Member::work).collect();
        members.join_next().await.context("the crew is empty")??
    }
}

impl Member {
    async fn work(mut self) -> Result<()> {
        self.input.write_all(b"start\n").await?;
        while let Some(line) = self.output.next_line().await? {
            serde_json::from_str::<Vec<usize>>(&line)?.into_iter().for_each(bench_harness::ran);
        }
        bail!("a worker process ended early")
    }
}

/// The life of one of those processes.
pub async fn serve(load: Load, url: &str) -> Result<()> {
    let (sender, mut ran) = mpsc::unbounded_channel();
    let runtime = load.connect(url, Sink::Relay(sender)).await?;
    println!("connected");
    io::stdin().read_line(&mut String::new())?;
    std::thread::spawn(|| {
        io::stdin().lines().for_each(drop);
        exit(0)
    });
    let relay = async {
        let mut indexes = Vec::new();
        while ran.recv_many(&mut indexes, usize::MAX).await > 0 {
            println!("{}", serde_json::to_string(&indexes)?);
            indexes.clear();
            tokio::time::sleep(RELAY_PAUSE).await;
        }
        Ok(())
    };
    tokio::try_join!(drain::work(&runtime), relay).map(drop)
}
