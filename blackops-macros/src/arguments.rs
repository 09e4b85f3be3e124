//! Reads `key = literal` lists, with one error for each mistake.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use blackops_core::duration::parse_duration;
use blackops_core::mistake::{Mistake, nearest};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::LitStr;
use syn::spanned::Spanned;

#[derive(Default)]
pub(crate) struct Errors(Vec<syn::Error>);

impl Errors {
    pub(crate) fn add(&mut self, span: Span, problem: impl Into<String>, help: impl Into<String>) {
        self.push(syn::Error::new(span, Mistake::new(problem, help)));
    }

    pub(crate) fn push(&mut self, error: syn::Error) {
        self.0.push(error);
    }

    fn on(&mut self, tokens: impl ToTokens, problem: impl Into<String>, help: impl Into<String>) {
        self.push(syn::Error::new_spanned(tokens, Mistake::new(problem, help)));
    }

    /// Puts the verdict of a shared check on the literal that it is about.
    pub(crate) fn check<T>(&mut self, literal: &LitStr, verdict: Result<T, Mistake>) -> Option<T> {
        verdict.map_err(|mistake| self.push(syn::Error::new(literal.span(), mistake))).ok()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl ToTokens for Errors {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.0.iter().map(syn::Error::to_compile_error));
    }
}

/// A key that an attribute takes, with an example of its value. A flag's example is empty.
pub(crate) type Key = (&'static str, &'static str);

pub(crate) struct Arguments<'e> {
    keys: &'static [Key],
    given: Vec<(Ident, TokenStream)>,
    /// Something was not understood, and may be what now seems to be missing.
    garbled: bool,
    pub errors: &'e mut Errors,
}

/// The pieces between top-level commas.
pub(crate) fn split(tokens: &TokenStream) -> Vec<Vec<TokenTree>> {
    let trees: Vec<_> = tokens.clone().into_iter().collect();
    let is_comma = |tree: &TokenTree| matches!(tree, TokenTree::Punct(it) if it.as_char() == ',');
    trees.split(is_comma).filter(|piece| !piece.is_empty()).map(<[_]>::to_vec).collect()
}

fn usage((name, example): Key) -> String {
    if example.is_empty() { format!("`{name}`") } else { format!("`{name} = {example}`") }
}

impl<'e> Arguments<'e> {
    pub(crate) fn new(
        pieces: &[Vec<TokenTree>],
        keys: &'static [Key],
        errors: &'e mut Errors,
    ) -> Self {
        let mut arguments = Self { keys, given: Vec::new(), garbled: false, errors };
        let mut shapeless = false;
        let pieces: Vec<_> = pieces.iter().flat_map(|it| arguments.separate(it)).collect();
        for piece in pieces {
            let (name, value) = match piece {
                [TokenTree::Ident(name)] => (name, &[][..]),
                [TokenTree::Ident(name), TokenTree::Punct(sign), value @ ..]
                    if sign.as_char() == '=' && !value.is_empty() =>
                {
                    (name, value)
                }
                _ => {
                    if !std::mem::replace(&mut shapeless, true) {
                        let help = format!("write {}", arguments.all_keys());
                        let piece: TokenStream = piece.iter().cloned().collect();
                        arguments.errors.on(piece, "expected a key here", help);
                    }
                    arguments.garbled = true;
                    continue;
                }
            };
            arguments.add(name, value.iter().cloned().collect());
        }
        arguments
    }

    /// Reports each comma that is missing before a key, and goes on as if it were there.
    fn separate<'p>(&mut self, mut piece: &'p [TokenTree]) -> Vec<&'p [TokenTree]> {
        let mut parts = Vec::new();
        let runs_on = |trees: &[TokenTree]| match trees {
            [
                TokenTree::Literal(_) | TokenTree::Group(_),
                TokenTree::Ident(_),
                TokenTree::Punct(it),
            ] => it.as_char() == '=',
            _ => false,
        };
        while let Some(last) = piece.windows(3).position(runs_on) {
            let (part, rest) = piece.split_at(last + 1);
            let key = &rest[0];
            self.errors.on(key, format!("expected `,` before `{key}`"), "add a comma");
            parts.push(part);
            piece = rest;
        }
        parts.push(piece);
        parts
    }

    fn all_keys(&self) -> String {
        self.keys.iter().map(|key| usage(*key)).collect::<Vec<_>>().join(", ")
    }

    fn key(&self, name: &str) -> Option<Key> {
        self.keys.iter().copied().find(|key| key.0 == name)
    }

    fn add(&mut self, name: &Ident, value: TokenStream) {
        let text = name.to_string();
        let (problem, help) = match self.key(&text) {
            None => {
                let help = match nearest(&text, self.keys.iter().map(|key| key.0)) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("the keys are {}", self.all_keys()),
                };
                (format!("unknown key `{name}`"), help)
            }
            Some(_) if self.given.iter().any(|(given, _)| given == name) => {
                (format!("the key `{name}` is given twice"), "remove one of them".into())
            }
            Some(key) if key.1.is_empty() != value.is_empty() => {
                let takes = if key.1.is_empty() { "takes no value" } else { "needs a value" };
                (format!("`{name}` {takes}"), format!("write {}", usage(key)))
            }
            Some(_) => return self.given.push((name.clone(), value)),
        };
        self.garbled = true;
        self.errors.on(name, problem, help);
    }

    pub(crate) fn flag(&self, name: &str) -> Option<Span> {
        self.given.iter().find(|(given, _)| given == name).map(|(given, _)| given.span())
    }

    pub(crate) fn require(&mut self, name: &str, attribute: Span) {
        if let (None, false, Some(key)) = (self.flag(name), self.garbled, self.key(name)) {
            self.errors.add(
                attribute,
                format!("`{name}` is missing"),
                format!("add {}", usage(key)),
            );
        }
    }

    pub(crate) fn value<T>(
        &mut self,
        name: &str,
        expected: impl Display,
        parse: impl FnOnce(TokenStream) -> Option<T>,
    ) -> Option<T> {
        let (_, tokens) = self.given.iter().find(|(given, _)| given == name)?;
        let value = parse(tokens.clone());
        if value.is_none() {
            let help = format!("write it like {}", usage(self.key(name)?));
            self.errors.on(tokens, format!("`{name}` must be {expected}"), help);
        }
        value
    }

    /// A string that passes `check`.
    pub(crate) fn text<T>(
        &mut self,
        name: &str,
        check: impl FnOnce(&str) -> Result<T, Mistake>,
    ) -> Option<(LitStr, T)> {
        let literal: LitStr = self.value(name, "a string literal", |it| syn::parse2(it).ok())?;
        let checked = self.errors.check(&literal, check(&literal.value()))?;
        Some((literal, checked))
    }

    pub(crate) fn integer(&mut self, name: &str, range: RangeInclusive<i64>) -> Option<i64> {
        let expected = format!("an integer from {} to {}", range.start(), range.end());
        self.value(name, expected, |tokens| {
            let number = syn::parse2::<syn::LitInt>(tokens).ok()?.base10_parse().ok()?;
            range.contains(&number).then_some(number)
        })
    }

    pub(crate) fn duration(&mut self, name: &str, least: Duration) -> Option<Duration> {
        let check = |text: &str| match parse_duration(text)? {
            duration if duration < least => Err(Mistake::new(
                format!("`{name}` is too short"),
                format!("write at least `{least:?}`"),
            )),
            duration => Ok(duration),
        };
        self.text(name, check).map(|(_, duration)| duration)
    }
}

/// Where a piece of an attribute is, for an error about it.
pub(crate) fn span_of(piece: &[TokenTree]) -> Span {
    piece.iter().cloned().collect::<TokenStream>().span()
}
