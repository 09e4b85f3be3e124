//! `#[serves]` and `restrict!`: what goes in the catalog.

use std::time::{Duration, SystemTime};

use blackops_core::duration::parse_rate;
use blackops_core::mistake::{Mistake, quoted};
use blackops_core::name::Name;
use chrono::DateTime;
use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{LitStr, Token, Type};

use crate::arguments::{Arguments, Errors, Key, span_of, split};
use crate::attribute::Attribute;
use crate::contract::address;
use crate::expand::{bounds, duration};
use crate::spec::Spec;

const ALLOW: Key = ("allow", "[\"shop\"]");
const MOMENT: Duration = Duration::from_millis(1);
const MAX_FAILURES: i64 = 1000;

pub(crate) struct Serves {
    span: Span,
    contract: Type,
    /// The fields of an `Offer`, other than its address.
    fields: TokenStream,
}

impl Serves {
    pub(crate) fn new(attribute: &Attribute, errors: &mut Errors) -> Option<Self> {
        const KEYS: &[Key] = &[
            ALLOW,
            ("mode", "\"async\""),
            ("timeout", "\"30s\""),
            ("deadline_at", "\"2030-01-01T00:00:00Z\""),
            ("rate", "\"10/s\""),
            ("concurrency", "5"),
            ("circuit_failures", "5"),
            ("circuit_cooldown", "\"30s\""),
            ("on_caller_cancel", "\"continue\""),
        ];
        let (span, pieces) = (attribute.span, split(&attribute.arguments));
        let contract = pieces.first().and_then(|it| syn::parse2(it.iter().cloned().collect()).ok());
        let Some(contract) = contract else {
            errors.add(
                pieces.first().map_or(span, |first| span_of(first)),
                "`#[serves]` starts with the type of a contract",
                "write it like `#[serves(CreateInvoice, allow = [\"shop\"])]`",
            );
            return None;
        };
        let mut arguments = Arguments::new(&pieces[1..], KEYS, errors);
        let access = access(&mut arguments, span);
        let mode = if is_second(&mut arguments, "mode", ["sync", "async"]) {
            quote!(Async)
        } else {
            quote!(Sync)
        };
        let cancel_with_caller =
            !is_second(&mut arguments, "on_caller_cancel", ["cancel", "continue"]);
        let timeout = option(arguments.duration("timeout", MOMENT).map(duration));
        let deadline_at =
            option(arguments.text("deadline_at", parse_deadline).map(|(_, at)| quote!(#at)));
        if let (Some(_), Some(second)) = (arguments.flag("timeout"), arguments.flag("deadline_at"))
        {
            arguments.errors.add(
                second,
                "a call has one deadline",
                "keep either `timeout` or `deadline_at`",
            );
        }
        let concurrency = arguments.integer("concurrency", 1..=u32::MAX.into());
        let limit = bounds(concurrency, arguments.text("rate", parse_rate).map(|(_, rate)| rate));
        if arguments.flag("circuit_cooldown").is_some() {
            arguments.require("circuit_failures", span);
        }
        let cooldown = duration(
            arguments.duration("circuit_cooldown", MOMENT).unwrap_or(Duration::from_secs(30)),
        );
        let failures = arguments.integer("circuit_failures", 1..=MAX_FAILURES).map(|it| it as u32);
        let circuit = option(failures.map(|failures| quote!((#failures, #cooldown))));
        let fields = quote! {
            #access
            mode: ::blackops::service::Mode::#mode,
            timeout: #timeout,
            deadline_at: #deadline_at,
            limit: #limit,
            circuit: #circuit,
            cancel_with_caller: #cancel_with_caller,
        };
        Some(Self { span, contract, fields })
    }

    pub(crate) fn check_siblings(&self, spec: &Spec, errors: &mut Errors) {
        if spec.deferred.is_none() {
            errors.add(
                self.span,
                "only a worker can serve a call",
                "add `#[deferred]` or `#[workflow]`",
            );
        }
        if let Some(key) = spec.limit.as_ref().and_then(|limit| limit.key.as_ref()) {
            errors.add(
                key.span(),
                "a caller does not link this handler, so it cannot work out the key of its limit",
                "remove `key`, or serve the call with a workflow that enqueues the limited operation",
            );
        }
    }

    /// The `impl Serves`, and the call that adds the offer to the handler's definition.
    pub(crate) fn expand(&self, handler: &Ident, workflow: bool) -> (TokenStream, TokenStream) {
        let Self { contract, fields, .. } = self;
        let at = contract.span();
        let (handled, error) = match workflow {
            true => (quote_spanned!(at=> <#handler as ::blackops::workflow::Workflow>), None),
            false => (
                quote_spanned!(at=> <#handler as ::blackops::Handler>),
                Some(quote_spanned!(at=> <#contract as ::blackops::service::Contract>::Error)),
            ),
        };
        let error = error.unwrap_or_else(|| quote_spanned!(at=> #handled::Error));
        let address = quote_spanned! {at=>
            ::blackops::__private::address_of::<#contract, #handled::Value, #handled::Outcome, #error>()
        };
        let serves = quote! {
            #[automatically_derived]
            impl ::blackops::service::Serves for #handler {
                type Contract = #contract;
            }
        };
        (serves, quote!(.serving(::blackops::__private::Offer { address: #address, #fields })))
    }
}

pub(crate) fn restrict(tokens: &TokenStream) -> TokenStream {
    const KEYS: &[Key] = &[
        ("namespace", "\"billing\""),
        ("endpoint", "\"billing\""),
        ("service", "\"invoices\""),
        ALLOW,
    ];
    let mut errors = Errors::default();
    let mut arguments = Arguments::new(&split(tokens), KEYS, &mut errors);
    let levels = 1 + usize::from(arguments.flag("service").is_some());
    let address = address(&mut arguments, &["endpoint", "service"][..levels]);
    let access = access(&mut arguments, Span::call_site());
    quote! {
        #errors
        ::blackops::__private::inventory::submit! {
            ::blackops::__private::Restriction {
                address: #address,
                #access
                place: ::core::concat!(::core::file!(), ":", ::core::line!()),
            }
        }
    }
}

/// The fields `allow` and `built_at`.
fn access(arguments: &mut Arguments<'_>, attribute: Span) -> TokenStream {
    arguments.require("allow", attribute);
    let names = arguments.value("allow", "a list of namespaces", |tokens| {
        match syn::parse2(tokens).ok()? {
            TokenTree::Group(list) if list.delimiter() == Delimiter::Bracket => {
                Punctuated::<LitStr, Token![,]>::parse_terminated.parse2(list.stream()).ok()
            }
            _ => None,
        }
    });
    let names = names.unwrap_or_default();
    for name in names.iter().filter(|name| name.value() != "*") {
        arguments.errors.check(name, Name::Namespace.check(&name.value()));
    }
    let built_at = build_time().unwrap_or_else(|| {
        let help = "give it seconds since 1970, as `git log -1 --format=%ct` prints them";
        arguments.errors.add(attribute, "`BLACKOPS_BUILD_TIME` is not a time", help);
        0
    });
    quote!(allow: &[#names], built_at: #built_at,)
}

/// In microseconds. A change of policy recompiles its attribute, so it always has a later time.
fn build_time() -> Option<i64> {
    match std::env::var("BLACKOPS_BUILD_TIME") {
        Ok(seconds) => seconds.trim().parse::<u32>().ok().map(|it| i64::from(it) * 1_000_000),
        Err(_) => SystemTime::UNIX_EPOCH.elapsed().ok()?.as_micros().try_into().ok(),
    }
}

fn is_second(arguments: &mut Arguments<'_>, key: &str, [first, second]: [&str; 2]) -> bool {
    let check = |word: &str| match word == first || word == second {
        true => Ok(word == second),
        false => Err(Mistake::new(
            format!("unknown `{key}` {}", quoted(word)),
            format!("write `{first}` or `{second}`"),
        )),
    };
    arguments.text(key, check).is_some_and(|(_, is_second)| is_second)
}

fn parse_deadline(text: &str) -> Result<i64, Mistake> {
    DateTime::parse_from_rfc3339(text).map(|time| time.timestamp_micros()).map_err(|_| {
        Mistake::new(
            format!("invalid deadline {}", quoted(text)),
            "write a time with its UTC offset, such as `2030-01-01T09:00:00+09:00`",
        )
    })
}

fn option(value: Option<TokenStream>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
