//! `#[workflow]` on an `impl`: refuses what would come out differently on a replay.
//!
//! It sees only spelling, so it catches the plain uses. The runtime catches the awaits among the rest.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;

use crate::arguments::Errors;
use crate::call_sites;

const CLOCK: (&str, &str) = ("reads the system clock", "use `flow.now()`");
const SLEEP: (&str, &str) = (
    "waits in a way that is not durable",
    "use `flow.sleep(…)`, or `.timeout(…)` on a step or a signal",
);
const SPAWN: (&str, &str) = (
    "starts work that is not on record",
    "use `flow.step(…)` or `flow.child(…)`, and `join` or `race` them",
);
const RANDOM: (&str, &str) = ("gives a random value", "use `flow.random()` or `flow.uuid()`");
const SELECT: (&str, &str) = ("picks a branch at random", "use `race`, or begin it with `biased;`");

pub(crate) fn is_impl(item: &TokenStream) -> bool {
    let word = |tree| if let TokenTree::Ident(word) = tree { Some(word) } else { None };
    item.clone().into_iter().find_map(word).is_some_and(|word| word == "impl")
}

pub(crate) fn expand(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    if let Some(first) = arguments.into_iter().next() {
        errors.add(
            first.span(),
            "`#[workflow]` takes no arguments on an `impl`",
            "move them to the one on the struct",
        );
    }
    check(item.clone(), &mut errors);
    let mut trees: Vec<_> = item.into_iter().collect();
    let workflow = call_sites::implementor(&trees);
    if let Some(TokenTree::Group(body)) = trees.last_mut() {
        let items = call_sites::register(body.stream(), workflow.as_ref());
        let mut marked = Group::new(
            Delimiter::Brace,
            quote!(#items const CHECKED_BY_WORKFLOW_ATTRIBUTE: () = ();),
        );
        marked.set_span(body.span());
        *body = marked;
    }
    // The registration beside a call's argument makes a plain `()` look like a mistake.
    quote!(#[allow(clippy::unit_arg)] #(#trees)* #errors)
}

fn check(tokens: TokenStream, errors: &mut Errors) {
    let trees: Vec<_> = tokens.into_iter().collect();
    let text = |index: Option<usize>| match index.and_then(|index| trees.get(index)) {
        Some(TokenTree::Group(_)) | None => String::new(),
        Some(tree) => tree.to_string(),
    };
    // The arguments of a step, where anything goes, are the next parentheses.
    let mut in_step = false;
    for (index, tree) in trees.iter().enumerate() {
        let before = |count| text(index.checked_sub(count));
        match tree {
            TokenTree::Group(_)
                if in_step && is_call(&trees[index..]) && ["step", ">"].contains(&&*before(1)) =>
            {
                in_step = false
            }
            TokenTree::Group(group) => check(group.stream(), errors),
            TokenTree::Ident(word) if word == "step" && before(1) == "." => {
                in_step = text(Some(index + 1)) == ":" || is_call(&trees[index + 1..]);
            }
            TokenTree::Ident(word) if before(1) != "." && before(1) != "fn" => {
                let owner =
                    if before(1) == ":" && before(2) == ":" { before(3) } else { String::new() };
                if let Some((problem, help)) =
                    offence(&owner, &word.to_string(), &trees[index + 1..])
                {
                    let name = if owner.is_empty() {
                        word.to_string()
                    } else {
                        format!("{owner}::{word}")
                    };
                    errors.add(
                        word.span(),
                        format!("`{name}` {problem}, so a replay of this workflow could differ"),
                        help,
                    );
                }
            }
            _ => {}
        }
    }
}

fn is_call(after: &[TokenTree]) -> bool {
    matches!(after.first(), Some(TokenTree::Group(it)) if it.delimiter() == Delimiter::Parenthesis)
}

fn offence(owner: &str, word: &str, after: &[TokenTree]) -> Option<(&'static str, &'static str)> {
    match (owner, word) {
        ("SystemTime" | "Instant" | "Utc" | "Local" | "Timestamp" | "Zoned", "now") => Some(CLOCK),
        ("OffsetDateTime", "now_utc" | "now_local") => Some(CLOCK),
        ("time" | "thread", "sleep" | "sleep_until" | "timeout" | "timeout_at" | "interval") => {
            Some(SLEEP)
        }
        ("", "sleep" | "sleep_until") if is_call(after) => Some(SLEEP),
        ("tokio" | "task" | "thread", "spawn" | "spawn_blocking" | "spawn_local") => Some(SPAWN),
        ("", "spawn" | "spawn_blocking") if is_call(after) => Some(SPAWN),
        ("Uuid", "new_v4" | "now_v7") => Some(RANDOM),
        // A generator that is seeded from `flow.random()` is fine, so types and modules pass.
        ("rand" | "fastrand", _)
            if word.starts_with(char::is_lowercase)
                && !["rngs", "seq", "prelude", "distr"].contains(&word) =>
        {
            Some(RANDOM)
        }
        ("", "thread_rng") => Some(RANDOM),
        (_, "select") => match after {
            [TokenTree::Punct(bang), TokenTree::Group(arms), ..] if bang.as_char() == '!' => {
                let biased =
                    arms.stream().into_iter().next().is_some_and(|it| it.to_string() == "biased");
                (!biased).then_some(SELECT)
            }
            _ => None,
        },
        _ => None,
    }
}
