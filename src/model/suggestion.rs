//! Hints for a name that is not known. Each is a sentence with a space before it.

/// ` Did you mean "x"?` for the nearest candidate, or nothing if none is near.
pub fn did_you_mean<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> String {
    nearest_or(name, candidates, "")
}

pub fn nearest_or<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>, advice: &str) -> String {
    let name = name.to_lowercase();
    let distance = |candidate: &S| strsim::osa_distance(&name, &candidate.as_ref().to_lowercase());
    candidates
        .into_iter()
        .min_by_key(distance)
        .filter(|nearest| distance(nearest) <= (name.chars().count() / 3).max(2))
        .map_or_else(|| advice.to_owned(), |nearest| format!(" Did you mean \"{}\"?", nearest.as_ref()))
}

pub fn nearest_or_all(name: &str, names: &[&str]) -> String {
    match names {
        [] => " Remove it.".into(),
        _ => nearest_or(name, names, &format!(" Use one of: {}.", names.join(", "))),
    }
}
