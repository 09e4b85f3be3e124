//! The code that registers an operation.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, LitStr};

use crate::arguments::Errors;
use crate::inject;
use crate::schedule::Schedule;
use crate::spec::{Deferred, Limit, Spec};

/// Even after a mistake the traits are implemented, so that it causes no second error elsewhere.
pub(crate) fn operation(item: &DeriveInput, spec: &Spec, errors: &mut Errors) -> TokenStream {
    let inject = match inject::expand(item) {
        Ok(inject) => inject,
        Err(error) => {
            errors.push(error);
            return TokenStream::new();
        }
    };
    let handler = &item.ident;
    let name = spec.name.as_ref().or(spec.schedule.as_ref().map(|schedule| &schedule.name));
    let name = name.map_or(String::new(), LitStr::value);
    let place = quote!(::core::concat!(::core::file!(), ":", ::core::line!()));
    let constructor = if spec.workflow { quote!(workflow) } else { quote!(new) };
    let definition =
        quote!(::blackops::__private::Definition::#constructor::<#handler>(#name, #place));

    // Spanned, so that an unmet bound points at the struct or the policy.
    let value = match spec.workflow {
        true => {
            quote_spanned!(handler.span()=> <#handler as ::blackops::workflow::Workflow>::Value)
        }
        false => quote_spanned!(handler.span()=> <#handler as ::blackops::Handler>::Value),
    };
    let ephemeral = spec.ephemeral.then(|| quote!(.ephemeral()));
    let deferred = spec.deferred.as_ref().map(deferred);
    let scheduled = spec.schedule.as_ref().map(|Schedule { name, cron, timezone, policies }| {
        let policies = policies.are_given().then(|| quote!(.schedule_policy(#policies)));
        quote!(.scheduled::<#value>(#name, #cron, #timezone) #policies)
    });
    let schedulable = spec.schedulable.as_ref().map(|policies| quote!(.schedulable(#policies)));
    let schedulable_impl = spec.schedulable.as_ref().map(|_| {
        quote!(#[automatically_derived] impl ::blackops::Schedulable for #handler { type Input = #value; })
    });
    let authorized = spec.policy.as_ref().map(|policy| {
        let policy = quote_spanned!(policy.span()=> #policy);
        quote!(.authorized::<#value, #policy>())
    });
    let limited = spec.limit.as_ref().map(|limit| limited(limit, &value));
    let (serves, serving) =
        spec.serves.as_ref().map(|it| it.expand(handler, spec.workflow)).unzip();
    let strategy = if spec.deferred.is_some() { quote!(Deferred) } else { quote!(Inline) };
    let uniqueness = errors.is_empty().then(|| uniqueness(spec));

    quote! {
        #inject
        #uniqueness
        #schedulable_impl
        #serves

        #[automatically_derived]
        impl ::blackops::Operation for #handler {
            fn definition() -> ::blackops::__private::Definition {
                #definition #ephemeral #deferred #scheduled #schedulable #authorized #limited #serving
            }
        }

        #[automatically_derived]
        impl ::blackops::#strategy for #handler {}

        ::blackops::__private::inventory::submit! {
            ::blackops::__private::Registration(<#handler as ::blackops::Operation>::definition)
        }
    }
}

pub(crate) fn duration(duration: Duration) -> TokenStream {
    let millis = Literal::u128_unsuffixed(duration.as_millis());
    quote!(::core::time::Duration::from_millis(#millis))
}

/// A `Limit`.
pub(crate) fn bounds(concurrency: Option<i64>, rate: Option<(u32, Duration)>) -> TokenStream {
    let concurrency = concurrency.map(Literal::i64_unsuffixed).into_iter();
    let rate = rate.map(|(count, period)| {
        let period = duration(period);
        quote!(.rate(#count, #period))
    });
    quote!(::blackops::Limit::none() #(.concurrency(#concurrency))* #rate)
}

fn limited(limit: &Limit, value: &TokenStream) -> TokenStream {
    let name = limit.name.as_ref().map_or(String::new(), LitStr::value);
    let bounds = bounds(limit.concurrency, limit.rate);
    let ordered = limit.ordered.then(|| quote!(.ordered()));
    let key = match &limit.key {
        Some(key) => {
            let text = quote_spanned!(key.span()=> ::std::string::ToString::to_string);
            quote!(|value| #text(&::blackops::__private::value_of::<#value>(value).#key))
        }
        None => quote!(|_| ::std::string::String::new()),
    };
    quote!(.limited(#name, #bounds #ordered, #key))
}

fn deferred(deferred: &Deferred) -> TokenStream {
    let number = Literal::i64_unsuffixed;
    let queue = deferred.queue.iter();
    let priority = deferred.priority.map(number).into_iter();
    let max_attempts = deferred.max_attempts.map(number).into_iter();
    let backoff = deferred.backoff.map(duration).into_iter();
    let max_backoff = deferred.max_backoff.map(duration).into_iter();
    let timeout = deferred.timeout.map(duration).into_iter();
    // A base that supplies nothing would be a lint in the user's crate.
    let retry_base = (max_attempts.len() + backoff.len() + max_backoff.len() + timeout.len() < 4)
        .then(|| quote!(..::blackops::__private::RetryPolicy::DEFERRED));
    let base = (queue.len() + priority.len() < 2)
        .then(|| quote!(..::blackops::__private::Options::DEFAULT));
    quote! {
        .deferred(::blackops::__private::Options {
            #(queue: ::std::borrow::Cow::Borrowed(#queue),)*
            #(priority: #priority,)*
            retry: ::blackops::__private::RetryPolicy {
                #(max_attempts: #max_attempts,)*
                #(backoff: #backoff,)*
                #(max_backoff: #max_backoff,)*
                #(timeout: #timeout,)*
                #retry_base
            },
            #base
        })
    }
}

/// Exported macros share one namespace across a crate, so rustc itself reports a name that is used
/// twice, at both places.
fn uniqueness(spec: &Spec) -> TokenStream {
    // Two schedules that share a name would clash again over the type that it implies. Remembering
    // them only ever leaves out that second error.
    static IMPLIED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let schedule = spec.schedule.as_ref().map(|schedule| &schedule.name);
    let first_to_imply =
        |name: &&LitStr| IMPLIED.lock().is_ok_and(|mut it| it.insert(name.value()));
    let operation = spec.name.as_ref().or_else(|| schedule.filter(first_to_imply));

    let names = [("schedule_name", schedule), ("operation_type", operation)];
    let markers = names.into_iter().filter_map(|(noun, literal)| {
        let literal = literal?;
        let name = format!("{noun}_must_be_unique__{}", literal.value().replace('.', "_DOT_"));
        let name = Ident::new(&name, literal.span());
        let marker = quote_spanned!(literal.span()=> macro_rules! #name { () => {}; });
        Some(quote!(#[doc(hidden)] #[macro_export] #[allow(non_local_definitions)] #marker))
    });
    markers.collect()
}
