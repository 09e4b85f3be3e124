//! Builds a struct from the application's services.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Meta};

use crate::arguments::split;

pub(crate) fn expand(item: &DeriveInput) -> syn::Result<TokenStream> {
    let Data::Struct(data) = &item.data else {
        return Err(Error::new(item.ident.span(), "only a struct can be built from services"));
    };
    if !item.generics.params.is_empty() {
        return Err(Error::new_spanned(
            &item.generics,
            "this struct cannot be generic, because BlackOps has to build it\n\
             help: give the field a concrete type, such as `Arc<dyn Trait>`",
        ));
    }

    let mut needs = Vec::new();
    let mut fields = Vec::new();
    for (field, member) in data.fields.iter().zip(data.fields.members()) {
        // An attribute macro sees fields that `#[cfg]` is about to remove.
        let conditions: Vec<_> = field
            .attrs
            .iter()
            .filter_map(|it| condition(&it.meta))
            .map(|it| quote!(#[#it]))
            .collect();
        let service = &field.ty;
        let get = quote_spanned!(service.span()=> prepared::<#service>);
        needs.push(quote!(#(#conditions)* ::blackops::__private::Need::of::<#service>()));
        fields.push(match &field.ident {
            Some(_) => quote!(#(#conditions)* #member: _services.#get()?),
            None => quote!(#(#conditions)* _services.#get()?),
        });
    }
    let construct = match &data.fields {
        syn::Fields::Unnamed(_) => quote!(Self(#(#fields),*)),
        _ => quote!(Self { #(#fields),* }),
    };

    let name = &item.ident;
    Ok(quote! {
        #[automatically_derived]
        impl ::blackops::Inject for #name {
            fn needs() -> ::std::vec::Vec<::blackops::__private::Need> {
                ::std::vec![#(#needs),*]
            }

            fn inject(_services: &::blackops::Services) -> ::blackops::Result<Self> {
                ::core::result::Result::Ok(#construct)
            }
        }
    })
}

/// The part of a field's attribute that may remove the field: a `cfg`, also inside a `cfg_attr`.
fn condition(meta: &Meta) -> Option<TokenStream> {
    if meta.path().is_ident("cfg") {
        return Some(meta.to_token_stream());
    }
    let list = meta.require_list().ok().filter(|list| list.path.is_ident("cfg_attr"))?;
    let mut pieces = split(&list.tokens).into_iter().map(TokenStream::from_iter);
    let predicate = pieces.next()?;
    let inner: Vec<_> = pieces.filter_map(|it| condition(&syn::parse2(it).ok()?)).collect();
    (!inner.is_empty()).then(|| quote!(cfg_attr(#predicate, #(#inner),*)))
}
