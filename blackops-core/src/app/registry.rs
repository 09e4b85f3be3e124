//! The operations of an application, checked as a whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::definition::{Definition, Registration, Schedule};
use super::entry::Entry;
use super::services::Services;
use super::{App, ManualActors, ScheduledActors};
use crate::error::{Fallible, RuntimeError};
use crate::mistake::{nearest, quoted};
use crate::name::Name;
use crate::operator::Retention;
use crate::service::{Listing, listings};

pub struct Registry {
    entries: BTreeMap<&'static str, Arc<Entry>>,
    pub(crate) services: Services,
    pub catalog: Vec<Listing>,
    pub retention: Retention,
    pub namespace: Option<String>,
    pub(crate) scheduled_actors: Option<ScheduledActors>,
    pub(crate) manual_actors: Option<ManualActors>,
}

impl Registry {
    /// Reports every problem at once, so that one round of fixes is enough.
    pub fn new(app: App) -> Fallible<Self> {
        let whole = app.only.is_none();
        let mut definitions: Vec<_> = match app.only {
            Some(only) => only.into_values().map(|define| define()).collect(),
            None => inventory::iter::<Registration>().map(|it| (it.0)()).collect(),
        };
        definitions.sort_by_key(|definition| (definition.name, definition.place));
        let services = Services::new(app.services);

        let mut problems = duplicates(&definitions);
        problems.extend(unequal_limits(&definitions));
        let (catalog, clashes) = listings(&definitions, whole);
        problems.extend(clashes);
        let namespace = app.namespace.as_deref().and_then(|name| Name::Namespace.check(name).err());
        problems.extend(namespace.map(|mistake| mistake.to_string()));
        if definitions.is_empty() {
            problems.push(
                "the application has no operations; if they are in another crate, name it in the \
                 binary so that it is linked: `use handlers as _;`"
                    .into(),
            );
        }
        for definition in &definitions {
            problems.extend(missing_services(definition, &services));
            let schedule = definition.schedule.map(|schedule| ("schedule", schedule.name));
            let schedule = schedule
                .or(definition.schedulable.map(|_| ("schedulable operation", definition.name)));
            if let (Some((noun, name)), Some(_), None) =
                (schedule, &definition.policy, &app.scheduled_actors)
            {
                problems.push(format!(
                    "the {noun} `{name}` ({}) has `#[authorize]`, but the application has no \
                     `ScheduledActorProvider`; add `.scheduled_actor_provider(…)` to the `App`",
                    definition.place
                ));
            }
        }
        if !problems.is_empty() {
            return Err(RuntimeError::Configuration(problems.join("\n")));
        }

        let entry = |it: Definition| (it.name, Arc::new(Entry::new(it, services.clone())));
        Ok(Self {
            entries: definitions.into_iter().map(entry).collect(),
            services,
            catalog,
            retention: app.retention,
            namespace: app.namespace,
            scheduled_actors: app.scheduled_actors,
            manual_actors: app.manual_actors,
        })
    }

    /// In order of type.
    pub fn operations(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.entries.values()
    }

    /// In order of name.
    pub fn schedules(&self) -> Vec<(Schedule, &Arc<Entry>)> {
        let scheduled = self.operations().filter_map(|it| Some((it.definition.schedule?, it)));
        let mut schedules: Vec<_> = scheduled.collect();
        schedules.sort_by_key(|(schedule, _)| schedule.name);
        schedules
    }

    /// The types for which schedules can be made at run time.
    pub(crate) fn schedulable(&self) -> Vec<&'static str> {
        let types = self.operations().filter(|it| it.definition.schedulable.is_some());
        types.map(|it| it.definition.name).collect()
    }

    pub(crate) fn get(&self, operation_type: &str) -> Option<&Arc<Entry>> {
        self.entries.get(operation_type)
    }

    pub fn find(&self, operation_type: &str) -> Fallible<&Arc<Entry>> {
        let known = self.entries.keys().copied();
        self.get(operation_type).ok_or_else(|| unknown("operation", operation_type, known))
    }
}

/// The error for a name that the application does not have.
pub fn unknown<'a>(noun: &str, name: &str, known: impl Iterator<Item = &'a str>) -> RuntimeError {
    let help = match nearest(name, known) {
        Some(near) => format!("did you mean `{near}`?"),
        None if noun == "signal" => "a signal is a type with `#[signal(\"…\")]`".into(),
        None => format!("`{noun} list` shows those that it has"),
    };
    // What stands in the place of a name may be a value, which is private.
    let is_a_name = name.chars().all(|c| c.is_alphanumeric() || "._-:".contains(c));
    let name = if is_a_name { quoted(name) } else { "of that name".into() };
    RuntimeError::Input(format!("the application has no {noun} {name}; {help}"))
}

fn duplicates(definitions: &[Definition]) -> Vec<String> {
    let mut first = BTreeMap::new();
    let mut problems = Vec::new();
    for definition in definitions {
        let schedule = definition.schedule.map(|schedule| ("schedule name", schedule.name));
        for (noun, name) in schedule.into_iter().chain([("operation type", definition.name)]) {
            if let Some(other) = first.insert((noun, name), definition) {
                problems.push(format!(
                    "the {noun} `{name}` is used twice: by `{}` at {} and by `{}` at {}",
                    other.handler.name, other.place, definition.handler.name, definition.place
                ));
                break;
            }
        }
    }
    problems
}

fn unequal_limits(definitions: &[Definition]) -> Vec<String> {
    let mut first = BTreeMap::new();
    let limited = definitions.iter().filter_map(|definition| Some((definition, definition.limit?)));
    let unequal = limited.filter_map(|(definition, limit)| {
        let (other, other_limit) = *first.entry(limit.name).or_insert((definition, limit.limit));
        (other_limit != limit.limit).then(|| {
            format!(
                "the limit `{}` is `{other_limit}` at {} but `{}` at {}; make them the same",
                limit.name, other.place, limit.limit, definition.place
            )
        })
    });
    unequal.collect()
}

fn missing_services(definition: &Definition, services: &Services) -> impl Iterator<Item = String> {
    let policy_needs = definition.policy.iter().flat_map(|policy| (policy.needs)());
    let needs = (definition.handler.needs)().into_iter().chain(policy_needs);
    needs.filter(|need| !services.has(*need)).map(|need| {
        format!(
            "the operation `{}` ({}) needs a `{}`, which the application does not provide; add \
             `.provide(…)` or `.provide_with(…)` to the `App`",
            definition.name, definition.place, need.name
        )
    })
}
