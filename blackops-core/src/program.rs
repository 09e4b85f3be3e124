//! What to call the command line in advice. A server has only the application's binary.

use std::sync::OnceLock;

static NAME: OnceLock<String> = OnceLock::new();

/// Takes the name that this process was started by.
pub fn adopt_name() {
    let started_by = std::env::args_os().next().map(std::path::PathBuf::from);
    if let Some(name) = started_by.as_ref().and_then(|path| path.file_name()?.to_str()) {
        NAME.get_or_init(|| name.escape_debug().to_string());
    }
}

pub fn program() -> &'static str {
    NAME.get().map_or("blackops", String::as_str)
}
