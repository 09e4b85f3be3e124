//! What the attributes of one struct say, checked.

use std::time::Duration;

use blackops_core::duration::parse_rate;
use blackops_core::name::Name;
use proc_macro2::{Span, TokenStream, TokenTree};
use syn::{LitStr, Type};

use crate::arguments::{Arguments, Errors, Key, span_of, split};
use crate::attribute::{Attribute, Kind};
use crate::schedule::{Policies, Schedule, schedulable, schedule};
use crate::serves::Serves;

/// Whatever was wrong is left out, and has been reported.
#[derive(Default)]
pub(crate) struct Spec {
    pub name: Option<LitStr>,
    pub ephemeral: bool,
    pub workflow: bool,
    pub schedule: Option<Schedule>,
    pub schedulable: Option<Policies>,
    pub deferred: Option<Deferred>,
    pub policy: Option<Type>,
    pub limit: Option<Limit>,
    pub serves: Option<Serves>,
}

pub(crate) struct Limit {
    pub name: Option<LitStr>,
    /// What follows `value.` to give the key.
    pub key: Option<TokenStream>,
    pub concurrency: Option<i64>,
    pub rate: Option<(u32, Duration)>,
    pub ordered: bool,
}

pub(crate) struct Deferred {
    pub queue: Option<LitStr>,
    pub priority: Option<i64>,
    pub max_attempts: Option<i64>,
    pub backoff: Option<Duration>,
    pub max_backoff: Option<Duration>,
    pub timeout: Option<Duration>,
}

impl Spec {
    pub(crate) fn new(attributes: &[Attribute], errors: &mut Errors) -> Self {
        let mut spec = Self::default();
        let mut ephemeral = None;
        let mut seen = Vec::new();
        for attribute in attributes {
            if seen.contains(&attribute.kind) {
                repeated(attribute, errors);
                continue;
            }
            seen.push(attribute.kind);
            match attribute.kind {
                Kind::Operation => (spec.name, ephemeral) = operation(attribute, errors),
                Kind::ScheduledBy => spec.schedule = schedule(attribute, errors),
                Kind::Schedulable => spec.schedulable = Some(schedulable(attribute, errors)),
                Kind::Deferred | Kind::Workflow if spec.deferred.is_some() => errors.add(
                    attribute.span,
                    "a workflow is deferred already",
                    "remove `#[deferred]`, and give its keys to `#[workflow]`",
                ),
                Kind::Deferred | Kind::Workflow => {
                    spec.deferred = Some(deferred(attribute, errors))
                }
                Kind::Authorize => spec.policy = policy(attribute, errors),
                Kind::Limit => spec.limit = Some(limit(attribute, errors)),
                Kind::Serves => spec.serves = Serves::new(attribute, errors),
            }
        }

        if !seen.contains(&Kind::Operation) && !seen.contains(&Kind::ScheduledBy) {
            errors.add(
                Span::call_site(),
                format!("`#[{}]` needs an operation to apply to", seen[0].name()),
                "add `#[operation(\"some.name\")]` or `#[scheduled_by(…)]`, and write every \
                 BlackOps attribute under its own name",
            );
        } else if let (Some(limit), None) =
            (attributes.iter().find(|it| it.kind == Kind::Limit), &spec.deferred)
        {
            errors.add(
                limit.span,
                "an inline operation cannot wait for a limit",
                "add `#[deferred]`",
            );
        }
        if let Some(serves) = &spec.serves {
            serves.check_siblings(&spec, errors);
        }
        let unattended = [
            (Kind::ScheduledBy, "scheduled"),
            (Kind::Schedulable, "scheduled"),
            (Kind::Deferred, "deferred"),
            (Kind::Workflow, "a workflow"),
        ];
        if let (Some(span), Some((_, word))) =
            (ephemeral, unattended.iter().find(|it| seen.contains(&it.0)))
        {
            errors.add(
                span,
                format!("an ephemeral operation cannot be {word}"),
                "remove `ephemeral`: the outcome is never stored, so it needs a caller who is waiting",
            );
        }
        Self { ephemeral: ephemeral.is_some(), workflow: seen.contains(&Kind::Workflow), ..spec }
    }
}

fn repeated(attribute: &Attribute, errors: &mut Errors) {
    let help = match attribute.kind {
        Kind::ScheduledBy => "an operation has one schedule; give the other a struct of its own",
        Kind::Authorize => "an operation has one policy; let that one ask the other",
        Kind::Serves => "an operation serves one contract; give the other a struct of its own",
        _ => "remove one of them",
    };
    errors.add(attribute.span, format!("`#[{}]` is given twice", attribute.kind.name()), help);
}

fn operation(attribute: &Attribute, errors: &mut Errors) -> (Option<LitStr>, Option<Span>) {
    let pieces = split(&attribute.arguments);
    let name = pieces
        .first()
        .and_then(|first| syn::parse2::<LitStr>(first.iter().cloned().collect()).ok());
    let Some(name) = name else {
        errors.add(
            pieces.first().map_or(attribute.span, |first| span_of(first)),
            "`#[operation]` starts with the operation's type, as a string literal",
            "write it like `#[operation(\"report.generate_daily\")]`",
        );
        return (None, None);
    };
    let valid = errors.check(&name, Name::OperationType.check(&name.value()));
    (
        valid.map(|()| name),
        Arguments::new(&pieces[1..], &[("ephemeral", "")], errors).flag("ephemeral"),
    )
}

fn deferred(attribute: &Attribute, errors: &mut Errors) -> Deferred {
    const KEYS: &[Key] = &[
        ("queue", "\"mail\""),
        ("priority", "1"),
        ("max_attempts", "10"),
        ("backoff", "\"1s\""),
        ("max_backoff", "\"5m\""),
        ("timeout", "\"30s\""),
    ];
    let mut arguments = Arguments::new(&split(&attribute.arguments), KEYS, errors);
    Deferred {
        queue: arguments.text("queue", |queue| Name::Queue.check(queue)).map(|it| it.0),
        priority: arguments.integer("priority", i8::MIN.into()..=i8::MAX.into()),
        max_attempts: arguments.integer("max_attempts", 1..=blackops_core::MAX_ATTEMPTS.into()),
        backoff: arguments.duration("backoff", Duration::ZERO),
        max_backoff: arguments.duration("max_backoff", Duration::ZERO),
        timeout: arguments.duration("timeout", Duration::from_millis(1)),
    }
}

fn limit(attribute: &Attribute, errors: &mut Errors) -> Limit {
    const KEYS: &[Key] = &[
        ("key", "tenant_id"),
        ("concurrency", "5"),
        ("rate", "\"10/s\""),
        ("ordered", ""),
        ("name", "\"tenant\""),
    ];
    let before = errors.len();
    let mut arguments = Arguments::new(&split(&attribute.arguments), KEYS, errors);
    let is_path = |tokens: &TokenStream| match tokens.clone().into_iter().next() {
        Some(TokenTree::Ident(_)) => true,
        Some(TokenTree::Literal(index)) => {
            index.to_string().starts_with(|c: char| c.is_ascii_digit())
        }
        _ => false,
    };
    let limit = Limit {
        name: arguments.text("name", |name| Name::OperationType.check(name)).map(|it| it.0),
        key: arguments
            .value("key", "a field or method of the value", |it| Some(it).filter(is_path)),
        concurrency: arguments.integer("concurrency", 1..=u32::MAX.into()),
        rate: arguments.text("rate", parse_rate).map(|it| it.1),
        ordered: arguments.flag("ordered").is_some(),
    };
    if let (Some(span), true, Some(2..)) =
        (arguments.flag("concurrency"), limit.ordered, limit.concurrency)
    {
        errors.add(span, "an ordered limit runs one operation at a time", "remove `concurrency`");
    }
    if errors.len() == before
        && !limit.ordered
        && limit.concurrency.is_none()
        && limit.rate.is_none()
    {
        errors.add(
            attribute.span,
            "this limits nothing",
            "add `concurrency = 5`, `rate = \"10/s\"` or `ordered`",
        );
    }
    limit
}

fn policy(attribute: &Attribute, errors: &mut Errors) -> Option<Type> {
    let parser = |input: syn::parse::ParseStream<'_>| {
        let policy = input.parse::<Type>()?;
        input.parse::<Option<syn::Token![,]>>().map(|_| policy)
    };
    let policy = syn::parse::Parser::parse2(parser, attribute.arguments.clone()).ok();
    if policy.is_none() {
        errors.add(
            split(&attribute.arguments).last().map_or(attribute.span, |last| span_of(last)),
            "`#[authorize]` takes the type of one policy",
            "write it like `#[authorize(ReportPolicy)]`",
        );
    }
    policy
}
