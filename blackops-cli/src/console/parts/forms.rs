//! Buttons that change something. A read-only console has none.

use maud::{Markup, html};

use crate::console::visit::Visit;

fn back(visit: &Visit) -> Markup {
    html! { input type="hidden" name="back" value=(visit.location.with(&[("reveal", None)])); }
}

/// Acts at once.
pub(crate) fn button(visit: &Visit, action: &str, label: &str) -> Markup {
    html! {
        @if visit.can_change() {
            form method="post" action=(action) { (back(visit)) button { (label) } }
        }
    }
}

/// A button that asks first.
pub(crate) struct Question<'a> {
    /// Unique on its page.
    pub id: &'a str,
    pub action: &'a str,
    pub label: &'a str,
    pub title: &'a str,
    /// What will happen, and any fields.
    pub body: Markup,
    pub confirm: &'a str,
}

impl Question<'_> {
    pub(crate) fn show(self, visit: &Visit) -> Markup {
        html! {
            @if visit.can_change() {
                button type="button" popovertarget=(self.id) { (self.label) }
                form.dialog id=(self.id) popover role="dialog" aria-label=(self.title) method="post" action=(self.action) {
                    h2 { (self.title) }
                    (self.body)
                    (back(visit))
                    footer {
                        button type="button" popovertarget=(self.id) popovertargetaction="hide" { "Close" }
                        button.primary { (self.confirm) }
                    }
                }
            }
        }
    }
}
