//! DataFusion's errors, in words that are about the SQL as it was written.

use datafusion::common::{DataFusionError, SchemaError};

use super::spilling;
use crate::model::{Diagnostic, did_you_mean};

/// The message without DataFusion's wrappers and its requests for bug reports.
pub fn reason(error: &DataFusionError) -> String {
    let message = match error.find_root() {
        DataFusionError::ArrowError(error, _) => error.to_string(),
        other => other.message().into_owned(),
    };
    let message = message.split("\nThis issue was likely").next().unwrap_or_default();
    let message = message.split("\n\tCandidate functions").next().unwrap_or_default();
    if let Some((name, _)) =
        message.split_once("Function ").and_then(|(_, rest)| rest.split_once(" failed to match any signature"))
    {
        return format!("The function {name} does not take arguments of these types. CAST them");
    }
    if let Some((_, rest)) = message.split_once("require unique expression names but the expression \"")
        && let Some((first, _)) = rest.split_once("\" at position")
    {
        let name = first.rsplit_once(" AS ").map_or(first, |(_, alias)| alias);
        // DataFusion's name for an expression is not what was written.
        let clash =
            if name.contains(['(', ')']) { "get the same name".to_owned() } else { format!("are both called {name}") };
        return format!("Two columns of a SELECT {clash}. Give one another name with AS");
    }
    message.replace("Arrow error: ", "").trim().trim_end_matches('.').to_owned()
}

pub fn explain(error: DataFusionError) -> Diagnostic {
    match error.find_root() {
        DataFusionError::SchemaError(missing, _)
            if let SchemaError::FieldNotFound { field, valid_fields } = &**missing =>
        {
            let names: Vec<_> = valid_fields.iter().map(|valid| valid.name.as_str()).collect();
            let hint = Some(did_you_mean(&field.name, &names))
                .filter(|hint| !hint.is_empty() && !names.contains(&field.name.as_str()));
            let listing =
                || if names.is_empty() { String::new() } else { format!(" The columns are {}.", names.join(", ")) };
            Diagnostic::error(
                "Unknown column",
                format!("There is no column \"{}\".{}", field.flat_name(), hint.unwrap_or_else(listing)),
            )
        }
        DataFusionError::ResourcesExhausted(_) => Diagnostic::error(
            "Query needs more memory",
            format!(
                "This query cannot spill enough to disk. Raise {} (now {} MB), or filter earlier.",
                spilling::MEMORY_VARIABLE,
                spilling::memory_megabytes()
            ),
        ),
        _ => Diagnostic::error("Invalid SQL", format!("{}.", reason(&error)).replace("?.", "?")),
    }
}
