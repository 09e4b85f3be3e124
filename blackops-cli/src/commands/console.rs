//! `console`, and the console that `dev` starts.

use blackops_core::app::App;
use clap::Args;

use super::Session;
use crate::failure::Exit;

#[derive(Args)]
pub(crate) struct Settings {
    /// The port on 127.0.0.1; 0 for any [default: 7420, or any if that is in use]
    #[arg(long)]
    port: Option<u16>,
    /// Refuse every change
    #[arg(long)]
    read_only: bool,
    /// Never show values, outcomes or the text of errors
    #[arg(long)]
    no_reveal: bool,
}

#[cfg(feature = "console")]
pub(super) async fn run(session: &Session, app: App, settings: Settings) -> Exit {
    use crate::console::Console;
    use crate::console::server::Server;

    let signals = crate::signals::Signals::listen().await?;
    let console = Console::new(session.connect(app).await?);
    let console = if settings.read_only { console.read_only() } else { console };
    let console = if settings.no_reveal { console.no_reveal() } else { console };
    let server = Server::bind(console, settings.port).await?;
    session.output.report("ok", serde_json::json!({ "url": server.url }), || {
        format!("Console: {}\nPress Ctrl-C to stop.", server.url)
    });
    server.serve(&signals).await;
    Ok(0)
}

#[cfg(not(feature = "console"))]
pub(super) async fn run(_: &Session, _: App, _: Settings) -> Exit {
    Err(crate::failure::Failure::without_feature("the console", "console"))
}
