//! The attributes of BlackOps. They are documented where `blackops` re-exports them.
//!
//! The outermost attribute of a struct expands first and sees the others as plain tokens. So each
//! calls one function, which takes in its siblings, validates once and registers once.

mod arguments;
mod attribute;
mod body;
mod call_sites;
mod contract;
mod expand;
mod inject;
mod schedule;
mod serves;
mod signal;
mod spec;

use proc_macro::TokenStream;

use crate::attribute::Kind;

#[proc_macro_attribute]
pub fn operation(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute::apply(Kind::Operation, arguments.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn scheduled_by(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute::apply(Kind::ScheduledBy, arguments.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn schedulable(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute::apply(Kind::Schedulable, arguments.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn deferred(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute::apply(Kind::Deferred, arguments.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn authorize(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute::apply(Kind::Authorize, arguments.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn limit(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute::apply(Kind::Limit, arguments.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn workflow(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute::apply(Kind::Workflow, arguments.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn signal(arguments: TokenStream, item: TokenStream) -> TokenStream {
    signal::expand(arguments.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn contract(arguments: TokenStream, item: TokenStream) -> TokenStream {
    contract::expand(&arguments.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn serves(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute::apply(Kind::Serves, arguments.into(), item.into()).into()
}

#[proc_macro]
pub fn restrict(arguments: TokenStream) -> TokenStream {
    serves::restrict(&arguments.into()).into()
}

#[proc_macro_derive(Inject)]
pub fn derive_inject(item: TokenStream) -> TokenStream {
    let item = syn::parse_macro_input!(item as syn::DeriveInput);
    inject::expand(&item).unwrap_or_else(syn::Error::into_compile_error).into()
}
