//! Rules for `before_sql` and `after_sql`.

use super::rules::Objector;
use crate::model::{Pipeline, Schema, Table};

pub fn check(pipeline: &Pipeline, target: &Table, schema: &Schema, object: &mut Objector<'_>) {
    let runs_sql = target.is_in_database() || schema.store.kind() == "maxcompute";
    if !runs_sql && (!pipeline.before_sql.is_empty() || !pipeline.after_sql.is_empty()) {
        object(
            if pipeline.before_sql.is_empty() { "after_sql" } else { "before_sql" },
            "Hooks need a database",
            format!("{} is in no database that could run SQL. Remove `before_sql` and `after_sql`.", target.address),
        );
    }
    let periods = ["period_start", "period_end", "period_date"].into_iter().filter(|_| pipeline.period().is_some());
    for name in pipeline.params.keys().map(String::as_str).chain(periods) {
        for (attribute, hooks) in [("before_sql", &pipeline.before_sql), ("after_sql", &pipeline.after_sql)] {
            let ends_there = |rest: &str| !rest.starts_with(|c: char| c.is_alphanumeric() || "_$".contains(c));
            if hooks.iter().any(|sql| sql.split(&format!("${name}")).skip(1).any(ends_there)) {
                object(
                    attribute,
                    "Hooks have no parameters",
                    format!(
                        "A hook goes to the database as it is written, so ${name} means nothing there. Use `replace_where`, or a ${{…}} template."
                    ),
                );
            }
        }
    }
    if let Some(statement) = pipeline.before_sql.iter().find(|sql| empties(sql, &target.name)) {
        let detail = format!(
            "`{statement}` would erase rows that the ledger records as loaded. Use `mode = \"replace\"`, which is also atomic."
        );
        object("before_sql", "Hook empties the target", detail);
    }
}

/// Whether SQL truncates or drops the table, or deletes from it with no condition.
fn empties(sql: &str, table: &str) -> bool {
    let name = format!(r#"(?:\S+\.)?[`"\[]?{}[`"\]]?"#, regex::escape(table));
    let wipe = format!(
        r"(?:truncate(?:\s+table)?(?:\s+only)?|drop\s+table(?:\s+if\s+exists)?)\s+(?:[^;]*,\s*)?{name}(?:[\s,;]|$)"
    );
    let delete = format!(r"delete\s+from\s+{name}(?:\s+where\s+(?:true|1(?:\s*=\s*1)?))?\s*(?:;|$)");
    regex::Regex::new(&format!(r"(?i)\b(?:{wipe}|{delete})")).is_ok_and(|pattern| pattern.is_match(sql))
}

#[cfg(test)]
mod tests {
    use super::empties;

    #[test]
    fn hooks_that_empty_the_target_are_recognised() {
        for sql in [
            "TRUNCATE t",
            "truncate table shop.`t`;",
            "DELETE FROM \"t\"",
            "select 1; delete from t where 1=1",
            "TRUNCATE a, t CASCADE",
        ] {
            assert!(empties(sql, "t"), "{sql}");
        }
        for sql in ["TRUNCATE t2", "DELETE FROM t WHERE id < 0", "DELETE FROM other"] {
            assert!(!empties(sql, "t"), "{sql}");
        }
    }
}
