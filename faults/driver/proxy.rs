//! The network between one process and PostgreSQL: a port on loopback that can be made to fail.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::sync::watch;

use crate::patience::lock;

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Open,
    /// Requests arrive, and replies are held.
    Deaf,
    /// Nothing passes, not even the news that one end has closed.
    Stalled,
    Cut,
}

/// The socket of the server that is the primary now.
pub type Upstream = watch::Receiver<PathBuf>;

pub struct Proxy {
    port: u16,
    /// Governs the connections made since the last [`abandon`](Self::abandon).
    flow: Arc<Mutex<watch::Sender<Flow>>>,
}

impl Proxy {
    pub async fn start(upstream: Upstream) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let flow = Arc::new(Mutex::new(watch::Sender::new(Flow::Open)));
        let proxy = Self { port: listener.local_addr()?.port(), flow: flow.clone() };
        tokio::spawn(async move {
            loop {
                let Ok((client, _)) = listener.accept().await else { continue };
                tokio::spawn(relay(client, upstream.borrow().clone(), lock(&flow).clone()));
            }
        });
        Ok(proxy)
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres?sslmode=disable", self.port)
    }

    /// Applies to the open connections and to new ones.
    pub fn set(&self, flow: Flow) {
        lock(&self.flow).send_replace(flow);
    }

    /// Leaves the open connections like this for good. New ones work.
    pub fn abandon(&self, flow: Flow) {
        std::mem::replace(&mut *lock(&self.flow), watch::Sender::new(Flow::Open))
            .send_replace(flow);
    }
}

async fn relay(
    mut client: TcpStream,
    socket: PathBuf,
    flow: watch::Sender<Flow>,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut server = UnixStream::connect(socket).await?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let mut watcher = flow.subscribe();
    tokio::select! {
        ended = carry(from_client, to_server, flow.subscribe(), &[Flow::Open, Flow::Deaf]) => ended,
        ended = carry(from_server, to_client, flow.subscribe(), &[Flow::Open]) => ended,
        _ = watcher.wait_for(|flow| *flow == Flow::Cut) => Ok(()),
    }
}

async fn carry(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut flow: watch::Receiver<Flow>,
    passes: &[Flow],
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let read = from.read(&mut buffer).await;
        let _ = flow.wait_for(|flow| passes.contains(flow)).await;
        match read? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length]).await?,
        }
    }
}
