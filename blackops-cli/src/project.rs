//! The Cargo project around a command, and the database that it means.

use std::env::VarError;
use std::path::{Path, PathBuf};

use blackops_core::store::Database;

use crate::arguments::Global;
use crate::failure::Failure;

/// The root of the workspace that holds `start`, or else of its package.
fn root_above(start: &Path) -> Option<PathBuf> {
    // Resolved, or the folder before a `..` would pass for an ancestor. The end may not exist yet.
    let start = std::path::absolute(start).ok()?;
    let start = start.ancestors().find_map(|path| path.canonicalize().ok())?;
    let manifest = |folder: &Path| std::fs::read_to_string(folder.join("Cargo.toml")).ok();
    let mut folders =
        start.ancestors().filter_map(|folder| Some((folder, manifest(folder)?))).peekable();
    let package = folders.peek()?.0;
    let workspace =
        folders.find(|(_, text)| text.lines().any(|it| it.trim_start().starts_with("[workspace")));
    Some(workspace.map_or(package, |(folder, _)| folder).to_owned())
}

impl Global {
    /// A cron job starts anywhere, so a manifest that it names says which project it means.
    fn project_root(&self) -> Option<PathBuf> {
        let named = self.manifest.as_deref().and_then(root_above);
        named.or_else(|| root_above(Path::new(".")))
    }

    pub(crate) fn manifest_path(&self) -> Result<PathBuf, Failure> {
        let in_project = || Some(self.project_root()?.join(".blackops").join("manifest.json"));
        self.manifest.clone().or_else(in_project).ok_or_else(|| {
            Failure::Configuration(
                "this is not a Cargo project, so there is no manifest; run the command in the \
                 project, or add `--manifest PATH`"
                    .into(),
            )
        })
    }

    pub(crate) fn database(&self) -> Result<Database, Failure> {
        let variable = |name| match std::env::var(name) {
            // Passing over it would send the work to another database.
            Err(VarError::NotUnicode(_)) => {
                Some(Err(Failure::Configuration(format!("{name} is not UTF-8"))))
            }
            url => url.ok().filter(|url| !url.trim().is_empty()).map(Ok),
        };
        let from_environment =
            || ["BLACKOPS_DATABASE_URL", "DATABASE_URL"].into_iter().find_map(variable);
        match self.database_url.clone().map(Ok).or_else(from_environment).transpose()? {
            Some(url) => Ok(Database::from_url(&url)?),
            None => self
                .project_root()
                .map(|root| Database::sqlite(root.join("blackops.db")))
                .ok_or_else(|| {
                    Failure::Configuration(
                    "no database is set; add `--database-url`, or set BLACKOPS_DATABASE_URL or \
                     DATABASE_URL. Only a Cargo project has a default"
                        .into(),
                )
                }),
        }
    }
}
