//! The manifest: what an application holds, and where its binary is.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use blackops_core::app::registry::Registry;
use blackops_core::rules::policy::SchedulePolicy;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::failure::Failure;

const SCHEMA_VERSION: u32 = 1;

/// Room for over 50,000 operations. A longer file is something else.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    #[serde(rename = "schemaVersion")]
    schema_version: u32,
    pub build_id: String,
    /// From the manifest's folder if the binary is near it, so that the project can be moved.
    binary: PathBuf,
    operations: Vec<Value>,
    #[serde(default)]
    catalog: Vec<Value>,
}

/// The registry, in order of type. Source places are left out: moving code changes nothing.
pub(crate) fn describe(registry: &Registry) -> Vec<Value> {
    let describe = registry.operations().map(|entry| {
        let definition = &entry.definition;
        let (options, retry) = (&definition.options, definition.options.retry);
        let deferred = definition.strategy == blackops_core::rules::lifecycle::Strategy::Deferred;
        let mut described = json!({
            "type": definition.name,
            "strategy": definition.strategy,
            "handler": definition.handler_name(),
            "policy": definition.policy_name(),
            "ephemeral": definition.ephemeral,
            "workflow": definition.workflow,
            "schedule": definition.schedule.map(|it| json!({
                "name": it.name, "cron": it.cron, "timezone": it.timezone,
            })),
            "deferred": deferred.then(|| json!({
                "queue": options.queue,
                "priority": options.priority,
                "limit": definition.limit.map(|it| json!({ "name": it.name, "limit": it.limit })),
                "max_attempts": retry.max_attempts,
                "backoff_ms": retry.backoff.as_millis(),
                "max_backoff_ms": retry.max_backoff.as_millis(),
                "timeout_ms": retry.timeout.as_millis(),
            })),
        });
        if let Some(schedule) =
            definition.schedule.filter(|it| it.policy != SchedulePolicy::DEFAULT)
        {
            described["schedule"]["policy"] = json!(schedule.policy);
        }
        if let Some(policy) = definition.schedulable {
            described["schedulable"] = json!(policy);
        }
        described
    });
    describe.collect()
}

/// The service operations and restrictions, in order of address.
fn catalog(registry: &Registry) -> Vec<Value> {
    let describe = registry.catalog.iter().map(|it| match it.operation_type() {
        Some(handler) => json!({ "address": it.address, "type": handler, "policy": it.policy }),
        None => json!({ "address": it.address, "allow": it.policy.allow }),
    });
    describe.collect()
}

fn build_id(operations: &[Value], catalog: &[Value]) -> String {
    let hash =
        Sha256::digest(serde_json::to_vec(&[operations, catalog].concat()).unwrap_or_default());
    hash.iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

fn unusable(path: &Path, problem: &str) -> Failure {
    Failure::Configuration(format!(
        "the manifest {} {problem}; run `blackops build compile`",
        path.display()
    ))
}

impl Manifest {
    /// Describes the running binary at `path`. The file is replaced whole, or not at all.
    pub(crate) fn write(registry: &Registry, path: &Path) -> Result<Self, Failure> {
        let write = || {
            let path = std::path::absolute(path)?;
            let folder = path.parent().unwrap_or(&path);
            std::fs::create_dir_all(folder)?;
            let (folder, binary) =
                (folder.canonicalize()?, std::env::current_exe()?.canonicalize()?);
            let project = folder.parent().filter(|project| project.parent().is_some());
            let near = project.and_then(|project| binary.strip_prefix(project).ok());
            let binary = near.map_or(binary.clone(), |near| Path::new("..").join(near));
            let (operations, catalog) = (describe(registry), catalog(registry));
            let manifest = Self {
                schema_version: SCHEMA_VERSION,
                build_id: build_id(&operations, &catalog),
                binary,
                operations,
                catalog,
            };

            // Not a private temporary file: a cron job may read it as another user.
            let mut file = tempfile::Builder::new()
                .make_in(&folder, |path| std::fs::File::create_new(path))?;
            writeln!(file, "{}", serde_json::to_string_pretty(&manifest)?)?;
            file.persist(&path)?;
            std::io::Result::Ok(manifest)
        };
        write().map_err(|error| {
            Failure::Runtime(format!("could not write {}: {error}", path.display()))
        })
    }

    fn read(path: &Path) -> Result<Self, Failure> {
        let mut bytes = Vec::new();
        let read =
            std::fs::File::open(path).and_then(|it| it.take(MAX_BYTES).read_to_end(&mut bytes));
        read.map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => unusable(path, "is missing"),
            _ => unusable(path, &format!("could not be read ({error})")),
        })?;
        let manifest = serde_json::from_slice::<Self>(&bytes).ok();
        manifest
            .filter(|it| it.schema_version == SCHEMA_VERSION)
            .ok_or_else(|| unusable(path, "is damaged"))
    }

    /// The binary that the manifest at `path` names.
    pub(crate) fn binary(path: &Path) -> Result<PathBuf, Failure> {
        let named = Self::read(path)?.binary;
        let real = path.canonicalize().unwrap_or_else(|_| path.into());
        let binary = real.parent().unwrap_or(path).join(&named).canonicalize();
        binary.map_err(|_| unusable(path, &format!("names {}, which is missing", named.display())))
    }

    pub(crate) fn require_current(path: &Path, registry: &Registry) -> Result<(), Failure> {
        let (manifest, operations, catalog) =
            (Self::read(path)?, describe(registry), catalog(registry));
        if manifest.build_id != build_id(&operations, &catalog) {
            return Err(unusable(
                path,
                "is stale: the application has changed since it was written",
            ));
        }
        if (manifest.operations, manifest.catalog) != (operations, catalog) {
            return Err(unusable(path, "is damaged"));
        }
        Ok(())
    }
}
