//! Asks a monitor, over a real socket.

use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// Gives the status and the body.
pub async fn get(address: SocketAddr, path: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), body.into())
}

/// The value of a series, which is written with `'` for `"` and without its prefix.
pub fn sample(metrics: &str, series: &str) -> Option<f64> {
    let start = format!("blackops_{} ", series.replace('\'', "\""));
    metrics.lines().find_map(|line| line.strip_prefix(&start)).map(|it| it.parse().unwrap())
}
