//! The files in `deploy/` agree with the binary. `scripts/check-deploy` checks their own syntax.

use std::path::Path;

use super::http::get;
use crate::process::harness::{Site, until};
use crate::support::Store;

fn files(folder: &str) -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy").join(folder);
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_file()).map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

/// The arguments that a unit, a manifest or a Dockerfile gives the application.
fn arguments(file: &str) -> Option<Vec<String>> {
    file.lines().map(str::trim).find_map(|line| {
        if let Some(words) = line.strip_prefix("ExecStart=/usr/local/bin/shop ") {
            return Some(words.split(' ').map(String::from).collect());
        }
        let list = line.strip_prefix("args: ").or(line.strip_prefix("CMD "))?;
        Some(serde_json::from_str(list).unwrap())
    })
}

#[tokio::test]
async fn every_command_runs_and_answers_its_probes_and_alerts() {
    let site = Site::migrated(Store::Sqlite).await;
    let (mut commands, mut metrics) = (0, String::new());
    for file in ["", "systemd", "kubernetes"].into_iter().flat_map(files) {
        let Some(mut words) = arguments(&file) else { continue };
        commands += 1;
        // A test must not take a fixed port, or listen beyond this host.
        let listens = words.iter().position(|word| word == "--metrics");
        listens.into_iter().for_each(|at| words[at + 1] = "0".into());
        let process = site.fixture(&words.join(" ")).spawn();
        if listens.is_some() {
            let address = process.monitor().await;
            let probes = file.split("path: ").skip(1).filter_map(|rest| rest.split(',').next());
            for path in probes.chain(["/health"]) {
                until(path, async || get(address, path).await.0 == 200).await;
            }
            metrics += &get(address, "/metrics").await.1;
        } else if words[0] == "worker" {
            process.prints("started").await;
        } else {
            process.finish().await.exits(0);
            continue;
        }
        process.signal("TERM");
        process.finish().await.exits(0);
    }
    assert_eq!(commands, 8);

    let alerts = files("prometheus").concat();
    let words = alerts.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    for name in words.filter(|word| word.starts_with("blackops_")) {
        let is_served = |end| metrics.contains(&format!("\n{name}{end}"));
        assert!(is_served(' ') || is_served('{'), "no metric is called {name}");
    }
}
