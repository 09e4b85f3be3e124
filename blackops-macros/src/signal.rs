//! `#[signal]`.

use blackops_core::name::Name;
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{DeriveInput, LitStr};

use crate::arguments::Errors;

pub(crate) fn expand(arguments: TokenStream, tokens: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let name = syn::parse2::<LitStr>(arguments).ok();
    match &name {
        Some(name) => drop(errors.check(name, Name::Signal.check(&name.value()))),
        None => errors.add(
            Span::call_site(),
            "`#[signal]` takes the signal's name, as a string literal",
            "write it like `#[signal(\"payment.received\")]`",
        ),
    }
    let name = name.map_or(String::new(), |name| name.value());
    let item = syn::parse2::<DeriveInput>(tokens.clone()).ok();
    let Some(signal) = item.filter(|item| item.generics.params.is_empty()).map(|item| item.ident)
    else {
        errors.add(
            Span::call_site(),
            "`#[signal]` belongs on a struct or an enum that is not generic",
            "move it to one",
        );
        return quote!(#tokens #errors);
    };
    quote! {
        #tokens
        #errors

        #[automatically_derived]
        impl ::blackops::workflow::Signal for #signal {
            const NAME: &'static str = #name;
        }

        ::blackops::__private::inventory::submit! {
            ::blackops::__private::SignalRegistration::of::<#signal>()
        }
    }
}
