//! Gathers the attributes of one struct.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Data, DeriveInput, Meta, parse_quote};

use crate::arguments::Errors;
use crate::spec::Spec;
use crate::{body, expand};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Operation,
    ScheduledBy,
    Schedulable,
    Deferred,
    Authorize,
    Limit,
    Workflow,
    Serves,
}

impl Kind {
    const ALL: [Self; 8] = [
        Self::Operation,
        Self::ScheduledBy,
        Self::Schedulable,
        Self::Deferred,
        Self::Authorize,
        Self::Limit,
        Self::Workflow,
        Self::Serves,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Operation => "operation",
            Self::ScheduledBy => "scheduled_by",
            Self::Schedulable => "schedulable",
            Self::Deferred => "deferred",
            Self::Authorize => "authorize",
            Self::Limit => "limit",
            Self::Workflow => "workflow",
            Self::Serves => "serves",
        }
    }

    /// An attribute under another name is not taken in. It then expands alone, which fails to
    /// compile, so it is never silently without effect.
    fn of(path: &syn::Path) -> Option<Self> {
        let segments: Vec<_> = path.segments.iter().map(|it| it.ident.to_string()).collect();
        let (name, modules) = segments.split_last()?;
        let ours = modules.first().is_none_or(|first| first == "blackops");
        Self::ALL.into_iter().find(|kind| ours && kind.name() == name)
    }
}

pub(crate) struct Attribute {
    pub kind: Kind,
    pub span: Span,
    pub arguments: TokenStream,
}

/// A sibling is marked and left in place: removed, its import would be reported as unused.
fn is_taken_in(arguments: &TokenStream) -> bool {
    arguments.to_string().replace(' ', "") == "@taken_in"
}

pub(crate) fn apply(kind: Kind, arguments: TokenStream, tokens: TokenStream) -> TokenStream {
    if is_taken_in(&arguments) {
        return tokens;
    }
    let split = |input: ParseStream<'_>| {
        Ok((input.call(syn::Attribute::parse_outer)?, input.parse::<TokenStream>()?))
    };
    let (mut others, rest) = split.parse2(tokens.clone()).unwrap_or((Vec::new(), tokens));

    let mut errors = Errors::default();
    let mut attributes = vec![Attribute { kind, span: Span::call_site(), arguments }];
    attributes.extend(others.iter_mut().filter_map(|other| take_in(other, &mut errors)));
    if kind == Kind::Workflow && attributes.len() == 1 && body::is_impl(&rest) {
        let checked = body::expand(attributes.remove(0).arguments, rest);
        return quote!(#(#others)* #checked);
    }
    let refuse = |problem: &str, help: &str| {
        let mut errors = Errors::default();
        errors.add(Span::call_site(), format!("`#[{}]` {problem}", kind.name()), help);
        quote!(#(#others)* #rest #errors)
    };
    if attributes.iter().any(|attribute| is_taken_in(&attribute.arguments)) {
        return refuse(
            "is not recognised under this name, so it would have no effect",
            &format!("write `#[{0}]` or `#[blackops::{0}]`", kind.name()),
        );
    }
    let item = syn::parse2::<DeriveInput>(rest.clone()).ok();
    let Some(item) = item.filter(|item| matches!(item.data, Data::Struct(_))) else {
        return refuse("belongs on a struct", "move it to the struct that implements `Handler`");
    };

    // Any attribute that is left may be ours under an alias. A mark below it tells it so.
    if others.last().is_some_and(|last| Kind::of(last.path()).is_none()) {
        others.push(parse_quote!(#[::blackops::operation(@taken_in)]));
    }
    let spec = Spec::new(&attributes, &mut errors);
    let generated = expand::operation(&item, &spec, &mut errors);
    quote!(#(#others)* #rest #generated #errors)
}

/// Reads a sibling, if it is one of ours, and marks it.
fn take_in(attribute: &mut syn::Attribute, errors: &mut Errors) -> Option<Attribute> {
    let path = attribute.path();
    let kind = Kind::of(path)?;
    let span = path.segments.last()?.ident.span();
    let arguments = match &attribute.meta {
        Meta::Path(_) => TokenStream::new(),
        Meta::List(list) => list.tokens.clone(),
        Meta::NameValue(pair) => {
            let help = format!("write `#[{}({})]`", kind.name(), pair.value.to_token_stream());
            errors.add(span, "the arguments belong in parentheses", help);
            pair.value.to_token_stream()
        }
    };
    attribute.meta = parse_quote!(#path(@taken_in));
    Some(Attribute { kind, span, arguments })
}
