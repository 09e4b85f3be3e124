//! The console on a loopback port of its own, behind a token.

use std::net::Ipv4Addr;

use blackops_core::error::{Fallible, RuntimeError};
use blackops_core::runtime::finish_triggers;
use tokio::net::TcpListener;

use super::Console;
use super::guard::Token;
use crate::signals::Signals;

const DEFAULT_PORT: u16 = 7420;

pub(crate) struct Server {
    /// With the token.
    pub url: String,
    listener: TcpListener,
    console: Console,
}

impl Server {
    /// Without a port it takes the usual one or, if that is in use, any.
    pub(crate) async fn bind(console: Console, port: Option<u16>) -> Fallible<Self> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = match bind(port.unwrap_or(DEFAULT_PORT)).await {
            Err(_) if port.is_none() => bind(0).await,
            bound => bound,
        };
        let refusal = |error| {
            let port = port.unwrap_or(DEFAULT_PORT);
            RuntimeError::Configuration(format!(
                "the console cannot listen on port {port}: {error}"
            ))
        };
        let listener = listener.map_err(refusal)?;
        let address = listener.local_addr().map_err(refusal)?;
        let token = Token::generate(address.port())?;
        let url = format!("http://{address}/?token={}", token.secret());
        Ok(Self { url, listener, console: Console { token: Some(token), ..console } })
    }

    /// Serves until a signal comes. Handlers that it has triggered then get the grace period.
    ///
    /// A change that is cut short is rolled back, except for the batches of a "Retry all" that have
    /// been committed.
    pub(crate) async fn serve(self, signals: &Signals) {
        let runtime = self.console.runtime.clone();
        tokio::select! {
            _ = axum::serve(self.listener, self.console.router()) => {}
            () = signals.received() => {}
        }
        // Now, so that under `dev` their grace runs beside the worker's, and not after it.
        finish_triggers(&runtime).await;
    }
}
