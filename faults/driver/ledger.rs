//! What the load was promised and what handlers did, kept outside the product.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use application::entry::{Entry, Promise};
use blackops::OperationId;

use crate::Fallible;
use crate::patience::{lock, until};

pub struct Ledger {
    book: Arc<Mutex<Book>>,
    pipe: File,
}

#[derive(Default)]
struct Book {
    entries: Vec<Entry>,
    /// Empty lines, which the driver sends to learn that all before them have been read.
    marks: usize,
    garbled: usize,
}

impl Ledger {
    /// Every process writes to one named pipe, which puts their lines in one order.
    pub fn open(folder: &Path) -> Fallible<Self> {
        let path = folder.join("ledger.pipe");
        Command::new("mkfifo").arg(&path).status()?;
        let pipe = File::options().read(true).write(true).open(path)?;
        let (book, reader) = (Arc::<Mutex<Book>>::default(), BufReader::new(pipe.try_clone()?));
        let shared = book.clone();
        std::thread::spawn(move || {
            for line in reader.lines().map_while(Result::ok) {
                match serde_json::from_str(&line) {
                    Ok(entry) => lock(&shared).entries.push(entry),
                    Err(_) if line.is_empty() => lock(&shared).marks += 1,
                    Err(_) => lock(&shared).garbled += 1,
                }
            }
        });
        Ok(Self { book, pipe })
    }

    pub fn acknowledge(&self, id: OperationId, promise: Promise) {
        lock(&self.book).entries.push(Entry::Acknowledged(id, promise));
    }

    pub fn position(&self) -> usize {
        lock(&self.book).entries.len()
    }

    /// Waits for a handler of `id` to start, at or after `position`.
    pub async fn started(&self, id: OperationId, mut position: usize) -> Fallible {
        until(&format!("{id} starts"), async || {
            let entries = &lock(&self.book).entries;
            let new = &entries[std::mem::replace(&mut position, entries.len())..];
            new.iter().any(|entry| matches!(entry, Entry::Started(start) if start.id == id))
        })
        .await
    }

    /// Takes all that has been written so far.
    pub async fn close(&self) -> Fallible<Vec<Entry>> {
        (&self.pipe).write_all(b"\n")?;
        until("the ledger has been read", async || lock(&self.book).marks > 0).await?;
        let mut book = lock(&self.book);
        match book.garbled {
            0 => Ok(std::mem::take(&mut book.entries)),
            count => Err(format!("{count} lines of the ledger could not be read").into()),
        }
    }
}

pub fn save(entries: &[Entry], path: &Path) -> Fallible {
    let mut file = BufWriter::new(File::create(path)?);
    for entry in entries {
        writeln!(file, "{}", serde_json::to_string(entry)?)?;
    }
    Ok(file.flush()?)
}
