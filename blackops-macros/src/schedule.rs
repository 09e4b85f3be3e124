//! `#[scheduled_by]` and `#[schedulable]`, and the policies that both take.

use std::time::Duration;

use blackops_core::MAX_CATCH_UP;
use blackops_core::calendar::{Cron, check_timezone};
use blackops_core::mistake::{Mistake, nearest, quoted};
use blackops_core::name::Name;
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::LitStr;

use crate::arguments::{Arguments, Errors, Key, split};
use crate::attribute::Attribute;
use crate::expand::duration;

const KEYS: &[Key] = &[
    ("name", "\"reports.daily\""),
    ("cron", "\"0 0 * * *\""),
    ("timezone", "\"Asia/Tokyo\""),
    ("catch_up", "24"),
    ("max_lateness", "\"10m\""),
    ("overlap", "\"queue\""),
    ("dst_gap", "\"run_after\""),
];
const POLICY_KEYS: &[Key] = KEYS.split_at(3).1;

pub(crate) struct Schedule {
    pub name: LitStr,
    pub cron: LitStr,
    pub timezone: LitStr,
    pub policies: Policies,
}

#[derive(Default, PartialEq)]
pub(crate) struct Policies {
    catch_up: Option<i64>,
    max_lateness: Option<Duration>,
    /// The names of variants.
    overlap: Option<&'static str>,
    dst_gap: Option<&'static str>,
}

pub(crate) fn schedule(attribute: &Attribute, errors: &mut Errors) -> Option<Schedule> {
    let mut arguments = Arguments::new(&split(&attribute.arguments), KEYS, errors);
    arguments.require("name", attribute.span);
    arguments.require("cron", attribute.span);
    let name = arguments.text("name", |name| Name::Schedule.check(name));
    let cron = arguments.text("cron", str::parse::<Cron>);
    let timezone = arguments.text("timezone", check_timezone);
    let timezone = timezone.map_or(LitStr::new("UTC", Span::call_site()), |(literal, ())| literal);
    let policies = Policies::read(&mut arguments);
    Some(Schedule { name: name?.0, cron: cron?.0, timezone, policies })
}

pub(crate) fn schedulable(attribute: &Attribute, errors: &mut Errors) -> Policies {
    Policies::read(&mut Arguments::new(&split(&attribute.arguments), POLICY_KEYS, errors))
}

impl Policies {
    fn read(arguments: &mut Arguments<'_>) -> Self {
        let overlaps = [("skip", "Skip"), ("allow", "Allow"), ("queue", "Queue")];
        Self {
            catch_up: arguments.integer("catch_up", 1..=MAX_CATCH_UP.into()),
            max_lateness: arguments.duration("max_lateness", Duration::from_secs(1)),
            overlap: one_of(arguments, "overlap", &overlaps),
            dst_gap: one_of(arguments, "dst_gap", &[("skip", "Skip"), ("run_after", "RunAfter")]),
        }
    }

    pub(crate) fn are_given(&self) -> bool {
        *self != Self::default()
    }
}

/// `words` are what may be written, each with its variant.
fn one_of(
    arguments: &mut Arguments<'_>,
    key: &str,
    words: &[(&'static str, &'static str)],
) -> Option<&'static str> {
    let variant = |text: &str| {
        words.iter().find(|(word, _)| *word == text).map(|(_, variant)| *variant).ok_or_else(|| {
            let all: Vec<_> = words.iter().map(|(word, _)| format!("`{word}`")).collect();
            let help = match nearest(text, words.iter().map(|(word, _)| *word)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("write one of {}", all.join(", ")),
            };
            Mistake::new(format!("`{key}` cannot be {}", quoted(text)), help)
        })
    };
    arguments.text(key, variant).map(|(_, variant)| variant)
}

impl ToTokens for Policies {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let catch_up = Literal::i64_unsuffixed(self.catch_up.unwrap_or(0));
        let max_lateness = match self.max_lateness.map(duration) {
            Some(limit) => quote!(::core::option::Option::Some(#limit)),
            None => quote!(::core::option::Option::None),
        };
        // A schedule that wants every missed slot would not want to lose one while it catches up.
        let overlap =
            self.overlap.unwrap_or(if self.catch_up.is_some() { "Queue" } else { "Skip" });
        let [overlap, dst_gap] =
            [overlap, self.dst_gap.unwrap_or("Skip")].map(|it| Ident::new(it, Span::call_site()));
        tokens.extend(quote! {
            ::blackops::SchedulePolicy::new(
                #catch_up, #max_lateness, ::blackops::Overlap::#overlap, ::blackops::DstGap::#dst_gap,
            )
        });
    }
}
