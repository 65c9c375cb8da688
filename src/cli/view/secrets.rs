//! The texts that are never printed or saved.

use std::cell::RefCell;
use std::cmp::Reverse;

use serde_json::Value;

use crate::model::Secret;

const CONCEALED: &str = "(sensitive value)";
/// A secret this long is known wherever it stands. A shorter one counts only as a whole, or it would eat into words.
const DISTINCT_BYTES: usize = 8;

/// Longest first, so that concealing one does not leave part of another.
#[derive(Default)]
pub struct Secrets(RefCell<Vec<Secret>>);

impl Secrets {
    pub fn add(&self, more: Vec<Secret>) {
        let mut secrets = self.0.borrow_mut();
        secrets.extend(more);
        secrets.sort_by_cached_key(|secret| (Reverse(secret.expose().len()), secret.expose().to_owned()));
        secrets.dedup_by(|a, b| a.expose() == b.expose());
    }

    pub fn conceal(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in self.0.borrow().iter().map(Secret::expose).filter(|secret| secret.len() >= 3) {
            let is_whole = |(at, _): &(usize, &str)| {
                secret.len() >= DISTINCT_BYTES
                    || !(text[..*at].ends_with(char::is_alphanumeric)
                        || text[at + secret.len()..].starts_with(char::is_alphanumeric))
            };
            let places: Vec<_> = text.match_indices(secret).filter(is_whole).map(|(at, _)| at).collect();
            places.into_iter().rev().for_each(|at| text.replace_range(at..at + secret.len(), CONCEALED));
        }
        text
    }

    /// A URL with a login counts too.
    pub fn are_in(&self, value: &Value) -> bool {
        let any = |is_so: &dyn Fn(&str) -> bool| self.0.borrow().iter().map(Secret::expose).any(is_so);
        match value {
            Value::Array(items) => items.iter().any(|item| self.are_in(item)),
            Value::Object(members) => members.values().any(|member| self.are_in(member)),
            Value::String(text) => {
                let has_login =
                    text.contains("://") && (text.contains('@') || text.to_lowercase().contains("password="));
                has_login || any(&|secret| secret == text || (secret.len() >= DISTINCT_BYTES && text.contains(secret)))
            }
            other => any(&|secret| secret == other.to_string().as_str()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_of_a_later_load_is_concealed_whole() {
        let secrets = Secrets::default();
        for loaded in ["password-1", "password-1-rotated", "password-1"] {
            secrets.add(vec![Secret::new(loaded)]);
        }
        assert_eq!(secrets.conceal("password-1-rotated, password-1"), "(sensitive value), (sensitive value)");
        assert_eq!(secrets.0.borrow().len(), 2);
    }
}
