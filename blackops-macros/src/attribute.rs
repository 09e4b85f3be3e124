//! Gathers the attributes of one struct.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Meta, parse_quote};

use crate::arguments::Errors;
use crate::expand;
use crate::spec::Spec;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Operation,
    ScheduledBy,
    Deferred,
    Authorize,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Operation, Self::ScheduledBy, Self::Deferred, Self::Authorize];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Operation => "operation",
            Self::ScheduledBy => "scheduled_by",
            Self::Deferred => "deferred",
            Self::Authorize => "authorize",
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

pub(crate) fn apply(kind: Kind, arguments: TokenStream, tokens: TokenStream) -> TokenStream {
    // A sibling is marked and left in place: removed, its import would be reported as unused.
    let taken_in = quote!(@taken_in);
    if arguments.to_string().replace(' ', "") == "@taken_in" {
        return tokens;
    }
    let item = syn::parse2::<DeriveInput>(tokens.clone()).ok();
    let Some(mut item) = item.filter(|item| matches!(item.data, Data::Struct(_))) else {
        let message = format!(
            "`#[{}]` belongs on a struct\nhelp: move it to the struct that implements `Handler`",
            kind.name()
        );
        let error = Error::new(Span::call_site(), message).into_compile_error();
        return quote!(#error #tokens);
    };

    let mut errors = Errors::default();
    let mut attributes = vec![Attribute { kind, span: Span::call_site(), arguments }];
    for attribute in &mut item.attrs {
        let Some(kind) = Kind::of(attribute.path()) else { continue };
        let arguments = match &attribute.meta {
            Meta::Path(_) => TokenStream::new(),
            Meta::List(list) => list.tokens.clone(),
            Meta::NameValue(pair) => {
                let help = format!("write `#[{}({})]`", kind.name(), pair.value.to_token_stream());
                errors.add(pair.span(), "the arguments belong in parentheses", help);
                pair.value.to_token_stream()
            }
        };
        attributes.push(Attribute { kind, span: attribute.span(), arguments });
        let path = attribute.path();
        attribute.meta = parse_quote!(#path(#taken_in));
    }

    let spec = Spec::new(&attributes, &mut errors);
    let generated = expand::operation(&item, &spec, &mut errors);
    quote!(#item #generated #errors)
}
