//! Every page of the console, over HTTP.

use anyhow::Result;
use blackops::Runtime;
use blackops::console::Console;
use tokio::net::TcpListener;

use crate::library::Known;
use crate::timings::Timings;

const PAGES: &[&str] = &[
    "/",
    "/schedules",
    "/schedules/sweep.minutely",
    "/operations",
    "/operations?state=waiting",
    "/operations/{run}",
    "/workflows",
    "/dead-letters",
    "/queues",
    "/queues/default",
    "/workers",
    "/services",
    "/services/{call}",
];

pub async fn visit(app: &Runtime, known: &Known, times: &mut Timings) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let origin = format!("http://{}", listener.local_addr()?);
    let server = tokio::spawn(axum::serve(listener, Console::new(app).router()).into_future());
    let agent = ureq::Agent::new_with_config(ureq::Agent::config_builder().proxy(None).build());
    for page in PAGES {
        let path = page
            .replace("{run}", &known.runs[0].to_string())
            .replace("{call}", &known.call.to_string());
        let get = || agent.get(format!("{origin}{path}")).call()?.body_mut().read_to_string();
        times.point(&format!("GET {page}"), async |_| tokio::task::block_in_place(get)).await?;
    }
    server.abort();
    Ok(())
}
