//! `#[contract]`.

use blackops_core::name::Name;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Type};

use crate::arguments::{Arguments, Errors, Key, split};

const KEYS: &[Key] = &[
    ("namespace", "\"billing\""),
    ("endpoint", "\"billing\""),
    ("service", "\"invoices\""),
    ("operation", "\"create\""),
    ("request", "NewInvoice"),
    ("response", "Invoice"),
    ("error", "Refusal"),
];

pub(crate) fn expand(arguments: &TokenStream, tokens: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let mut arguments = Arguments::new(&split_outside_generics(arguments), KEYS, &mut errors);
    let address = address(&mut arguments, &["endpoint", "service", "operation"]);
    let types =
        [("request", quote!(Request)), ("response", quote!(Response)), ("error", quote!(Error))];
    let types = types.map(|(key, name)| {
        match arguments.value(key, "a type", |it| syn::parse2::<Type>(it).ok()) {
            Some(given) => quote_spanned!(given.span()=> type #name = #given;),
            None => quote!(type #name = ();),
        }
    });
    let item = syn::parse2::<DeriveInput>(tokens.clone()).ok();
    let Some(contract) = item.filter(|item| item.generics.params.is_empty()).map(|item| item.ident)
    else {
        errors.add(
            Span::call_site(),
            "`#[contract]` belongs on a struct that is not generic",
            "put it on one such as `pub struct CreateInvoice;`",
        );
        return quote!(#tokens #errors);
    };
    quote! {
        #tokens
        #errors

        #[automatically_derived]
        impl ::blackops::service::Contract for #contract {
            const ADDRESS: &'static str = #address;
            #(#types)*
        }
    }
}

/// The namespace and then `parts`, all of which are required.
pub(crate) fn address(arguments: &mut Arguments<'_>, parts: &[&str]) -> String {
    let keys = [("namespace", Name::Namespace)]
        .into_iter()
        .chain(parts.iter().map(|it| (*it, Name::Service)));
    let parts = keys.filter_map(|(key, kind)| {
        arguments.require(key, Span::call_site());
        arguments.text(key, |name| kind.check(name)).map(|(name, ())| name.value())
    });
    parts.collect::<Vec<_>>().join("/")
}

/// A comma in `HashMap<K, V>` does not end the argument.
fn split_outside_generics(tokens: &TokenStream) -> Vec<Vec<TokenTree>> {
    let count = |piece: &[TokenTree], sign| {
        piece
            .iter()
            .filter(|tree| matches!(tree, TokenTree::Punct(it) if it.as_char() == sign))
            .count()
    };
    let mut pieces = Vec::<Vec<_>>::new();
    for piece in split(tokens) {
        match pieces.last_mut().filter(|last| count(last, '<') > count(last, '>')) {
            Some(open) => open.extend(quote!(,).into_iter().chain(piece)),
            None => pieces.push(piece),
        }
    }
    pieces
}
