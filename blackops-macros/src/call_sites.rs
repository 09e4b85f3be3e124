//! Registers the contracts that a workflow's `impl` calls, for a check before a deploy.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::TypePath;

use crate::arguments::{span_of, split};

/// The `Type` of `impl Trait for Type {…}`.
pub(crate) fn implementor(item: &[TokenTree]) -> Option<TypePath> {
    let start =
        item.iter().position(|tree| matches!(tree, TokenTree::Ident(word) if word == "for"))?;
    let generic =
        item.get(1).is_some_and(|tree| matches!(tree, TokenTree::Punct(it) if it.as_char() == '<'));
    syn::parse2(item.get(start + 1..item.len() - 1)?.iter().cloned().collect())
        .ok()
        .filter(|_| !generic)
}

/// Gives `.call::<C>(request)` a registration beside its argument, where `C` is in scope.
pub(crate) fn register(tokens: TokenStream, workflow: Option<&TypePath>) -> TokenStream {
    let mut trees: Vec<_> = tokens.into_iter().collect();
    for index in 0..trees.len() {
        let TokenTree::Group(group) = &trees[index] else { continue };
        let mut inner = register(group.stream(), workflow);
        if let (Delimiter::Parenthesis, Some(workflow)) = (group.delimiter(), workflow)
            && let Some(contract) = turbofish(&trees[..index])
            && let [request] = &split(&inner)[..]
        {
            let registration = quote! {{
                ::blackops::__private::inventory::submit! {
                    ::blackops::__private::CallSite {
                        workflow: ::core::any::TypeId::of::<#workflow>,
                        address: {
                            #[allow(unused_imports)]
                            use ::blackops::__private::NoContract as _;
                            ::blackops::__private::Named::<#contract>::ADDRESS
                        },
                    }
                }
            }};
            // Spanned, so that a request of the wrong type is reported where it stands.
            inner = quote_spanned!(span_of(request)=> (#registration, #(#request)*).1);
        }
        let mut rebuilt = Group::new(group.delimiter(), inner);
        rebuilt.set_span(group.span());
        trees[index] = rebuilt.into();
    }
    trees.into_iter().collect()
}

/// The `C` of a `.call::<C>` that `before` ends with, if it is a plain path.
fn turbofish(before: &[TokenTree]) -> Option<TokenStream> {
    let is = |tree: &TokenTree, sign| matches!(tree, TokenTree::Punct(it) if it.as_char() == sign);
    let (_, before) = before.split_last().filter(|(last, _)| is(last, '>'))?;
    let in_path = |tree: &TokenTree| {
        is(tree, ':') || matches!(tree, TokenTree::Ident(it) if it != "Self" && it != "_")
    };
    let (before, path) = before.split_at(before.iter().rposition(|tree| !in_path(tree))? + 1);
    let [.., dot, TokenTree::Ident(method), _, _, open] = before else { return None };
    (is(dot, '.') && method == "call" && is(open, '<') && !path.is_empty())
        .then(|| path.iter().cloned().collect())
}
