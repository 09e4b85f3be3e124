//! `--metrics`, for the commands that stay running.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use blackops_core::mistake::{Mistake, quoted};
use blackops_core::runtime::Runtime;
use clap::Args;

use crate::failure::Failure;

const DEFAULT_PORT: u16 = 9464;

#[derive(Args)]
pub(super) struct MonitorArgs {
    /// Serve /metrics, /health and /health/live, on a port of 127.0.0.1 or at IP:PORT [default:
    /// 127.0.0.1:9464]
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, default_missing_value = "localhost")]
    #[arg(value_parser = parse_address)]
    metrics: Option<SocketAddr>,
}

fn parse_address(text: &str) -> Result<SocketAddr, Mistake> {
    let address = text.trim().replacen("localhost", "127.0.0.1", 1);
    let on_loopback = || address.parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    let on_default_port = || address.parse().map(|ip: IpAddr| (ip, DEFAULT_PORT).into());
    address.parse().or_else(|_| on_loopback()).or_else(|_| on_default_port()).map_err(|_| {
        Mistake::new(
            format!("invalid address {}", quoted(text)),
            "write a port such as `9464` for this host only, or `0.0.0.0:9464` for every interface",
        )
    })
}

impl MonitorArgs {
    /// Serves for as long as the result is kept.
    #[cfg(feature = "metrics")]
    pub(super) async fn serve(&self, runtime: &Runtime) -> Result<Option<impl Sized>, Failure> {
        let Some(address) = self.metrics else { return Ok(None) };
        let server = runtime.monitor().serve(address).await?;
        tracing::info!(target: "blackops", "serving http://{}/metrics", server.address());
        Ok(Some(server))
    }

    #[cfg(not(feature = "metrics"))]
    pub(super) async fn serve(&self, _: &Runtime) -> Result<Option<impl Sized>, Failure> {
        self.metrics
            .map_or(Ok(None::<()>), |_| Err(Failure::without_feature("`--metrics`", "metrics")))
    }
}
