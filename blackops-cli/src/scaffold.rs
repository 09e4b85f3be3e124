//! `blackops new`.

use std::path::Path;

use blackops_core::mistake::quoted;
use serde_json::{Value, json};

use crate::failure::{Exit, Failure};
use crate::output::Output;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Names that would clash with a dependency, or that Cargo keeps for its own folders.
const RESERVED: &[&str] = &[
    "blackops",
    "blackops-cli",
    "blackops-core",
    "blackops-macros",
    "serde",
    "tokio",
    "build",
    "deps",
    "examples",
    "incremental",
];

pub(crate) fn create(output: Output, folder: &Path) -> Exit {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !name.chars().all(allowed) {
        return Err(Failure::Configuration(format!(
            "{} cannot name a package; start with a letter, and use letters, digits, `-` and `_`",
            quoted(&name)
        )));
    }
    if RESERVED.contains(&&*name) {
        return Err(Failure::Configuration(format!(
            "`{name}` cannot name a package, because the build uses that name; choose another"
        )));
    }
    if folder.exists() && folder.read_dir().map_or(true, |mut entries| entries.next().is_some()) {
        return Err(Failure::Configuration(format!("{} already exists", folder.display())));
    }

    let manifest = include_str!("../template/Cargo.toml.in")
        .replace("{name}", &name)
        .replace("{source}", &source());
    let files = [
        ("Cargo.toml", manifest.as_str()),
        ("src/main.rs", include_str!("../template/main.rs")),
        (".gitignore", "/target\n/.blackops\n/blackops.db*\n"),
    ];
    std::fs::create_dir_all(folder.join("src"))
        .and_then(|()| {
            files.iter().try_for_each(|(file, text)| std::fs::write(folder.join(file), text))
        })
        .map_err(|error| {
            Failure::Runtime(format!("could not write {}: {error}", folder.display()))
        })?;

    output.ok(json!({ "name": name, "path": folder.to_string_lossy() }), || {
        format!(
            "Created {0}. Next:\n\n  cd {0}\n  blackops database migrate\n  blackops build compile\n  \
             blackops schedule run",
            folder.display()
        )
    })
}

/// Where the application gets `blackops` from: wherever this tool came from. JSON strings are
/// valid TOML strings.
fn source() -> String {
    if let Some((url, revision)) = git_origin() {
        return format!("git = {}, rev = {}", json!(url), json!(revision));
    }
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
    match checkout.filter(|root| root.join("blackops-core/Cargo.toml").exists()) {
        Some(root) => format!("path = {}", json!(root.to_string_lossy())),
        None => format!("version = {}", json!(VERSION)),
    }
}

/// `cargo install` lists what it installed beside its `bin` folder, as `name version (git+URL#rev)`.
fn git_origin() -> Option<(String, String)> {
    let binary = std::env::current_exe().ok()?;
    let list = std::fs::read(binary.parent()?.parent()?.join(".crates2.json")).ok()?;
    let list: Value = serde_json::from_slice(&list).ok()?;
    let prefix = format!("blackops-cli {VERSION} (git+");
    let origin = list["installs"].as_object()?.keys().find_map(|key| key.strip_prefix(&prefix))?;
    let (url, revision) = origin.strip_suffix(')')?.rsplit_once('#')?;
    Some((url.split('?').next()?.into(), revision.into()))
}
