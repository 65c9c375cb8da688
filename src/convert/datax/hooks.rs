//! `preSql` and `postSql`. What empties the target, or the slice of it that the job fills, becomes `replace`.

use std::sync::LazyLock;

use regex::Regex;

use super::context::Context;
use super::databases::{Connection, without_semicolon};
use super::entry::Entry;
use super::json::{Json, Node};
use super::slices::Slice;
use super::targets::Remark;
use crate::convert::marks;
use crate::model::Result;

static EMPTYING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(?is)^(?:truncate\s+(?:table\s+)?(\S+)|delete\s+from\s+(\S+)(?:\s+where\s+(?:true|1(?:\s*=\s*1)?))?)$";
    Regex::new(pattern).expect("the pattern is valid")
});
static DELETING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?is)^delete\s+from\s+(\S+)\s+where\b(.+)$").expect("the pattern is valid"));

/// The keys of a reader that say which rows it gives.
const SELECTING: [&str; 6] = ["where", "querySql", "path", "object", "column", "value"];

/// Those of one target table.
#[derive(Default)]
pub struct Hooks {
    pub empties: bool,
    pub slice: Option<String>,
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub remarks: Vec<Remark>,
}

/// A table as a writer's statements name it.
struct Target<'a> {
    connection: Connection<'a>,
    written: &'a str,
    home: &'a str,
}

impl Target<'_> {
    fn is(&self, text: &str) -> bool {
        let full_name = |text: &str| {
            let (qualifier, name) = self.connection.engine.table_name(text);
            (qualifier.unwrap_or(self.home.to_owned()), name)
        };
        full_name(text) == full_name(self.written)
    }

    /// Whether the statement may read or change its rows.
    fn is_used_by(&self, sql: &str) -> bool {
        let mut words = sql.split(|c: char| c.is_whitespace() || "(),".contains(c));
        !words.next().is_some_and(|verb| verb.eq_ignore_ascii_case("alter")) && words.any(|word| self.is(word))
    }

    /// The condition, if the statement deletes some of its rows.
    fn deleted_by<'s>(&self, sql: &'s str) -> Option<&'s str> {
        let (_, [table, condition]) = DELETING.captures(sql)?.extract();
        self.is(table).then_some(condition.trim())
    }
}

impl Hooks {
    /// `columns` are those that are written, if they are known.
    pub fn read(
        connection: Connection,
        table: &str,
        columns: Option<&[String]>,
        reader: Option<Entry>,
        context: &mut Context,
    ) -> Result<Self> {
        let (writer, target) = (connection.plugin, Target { connection, written: table, home: connection.home()? });
        let statement = |entry: Entry| Ok(without_semicolon(entry.text()?).replace("@table", table));
        let after = writer.items("postSql").into_iter().map(statement).collect::<Result<_>>()?;
        let mut hooks = Self { after, ..Self::default() };
        for entry in writer.items("preSql") {
            let sql: String = statement(entry)?;
            if EMPTYING.captures(&sql).is_some_and(|found| target.is(found.extract::<1>().1[0])) {
                hooks.empties = true;
            } else if hooks.empties && target.is_used_by(&sql) {
                return Err(entry.unsupported(
                    "The table is emptied in one transaction with the load, so this would still see its old rows. Move it to postSql.",
                ));
            } else {
                hooks.before.push(sql);
            }
        }
        // A job that is run deletes as DataX does, since its reader may give rows outside the slice.
        // AnalyticDB cannot replace a slice at once.
        if context.staging.is_none() && !hooks.empties && connection.kind() != "adb" {
            hooks.take_slices(&target, columns, reader, context);
        }
        Ok(hooks)
    }

    /// `replace` deletes after every hook, so this goes back from the last for as long as the order cannot matter.
    fn take_slices(
        &mut self,
        target: &Target,
        columns: Option<&[String]>,
        reader: Option<Entry>,
        context: &mut Context,
    ) {
        let is_written = |name: &String| columns.is_none_or(|all| all.iter().any(|it| it.eq_ignore_ascii_case(name)));
        let (mut slices, mut may_move) = (Vec::new(), true);
        for index in (0..self.before.len()).rev() {
            let sql = &self.before[index];
            let Some(condition) = target.deleted_by(sql) else {
                may_move &= !target.is_used_by(sql);
                continue;
            };
            let reason = match Slice::read(target.connection.engine, condition, &context.params) {
                None => {
                    may_move &= !target.is_used_by(condition);
                    "`replace_where` cannot say its condition"
                }
                Some(_) if !may_move => "a later statement uses the table",
                Some(slice) if !slice.columns.iter().all(is_written) => "it names a column that the job does not write",
                Some(slice) if !is_filled(&slice, reader) => {
                    "the reader does not seem to give the rows that it deletes"
                }
                Some(slice) => {
                    context.params = slice.params;
                    slices.insert(0, slice.condition);
                    self.before.remove(index);
                    continue;
                }
            };
            let detail = format!(
                "The DELETE stays in `before_sql`, since {reason}. If it clears the rows that this loads, say so with mode = \"replace\" and `replace_where`."
            );
            self.remarks.push(("Delete stays a hook", detail));
        }
        self.slice = match &slices[..] {
            [] => return,
            [only] => Some(only.clone()),
            _ => Some(format!("({})", slices.join(") OR ("))),
        };
        let detail = "The DELETE of preSql is `replace_where`. A row outside that slice is rejected, where DataX would insert it. If the reader gives such rows, narrow it or widen the slice.";
        self.remarks.push(("Delete becomes replace", detail.to_owned()));
    }
}

/// Whether the job seems to load the rows that it deletes, and not to tidy up others.
fn is_filled(slice: &Slice, reader: Option<Entry>) -> bool {
    let is_selected = |value: &String| {
        let Ok(word) = Regex::new(&format!(r"(?:^|[^0-9A-Za-z]){}(?:$|[^0-9A-Za-z])", regex::escape(value))) else {
            return false;
        };
        let variable = marks::variables(value).next().map(|variable| variable.name);
        let names_it = |text: &str| word.is_match(text) || marks::variables(text).any(|it| Some(it.name) == variable);
        reader.is_some_and(|reader| selects(reader.node, false, &names_it))
    };
    slice.moves && !slice.only_purges || slice.values.iter().any(is_selected)
}

fn selects(node: &Node, is_selecting: bool, names_it: &impl Fn(&str) -> bool) -> bool {
    match &node.value {
        Json::Null => false,
        Json::Scalar(text) => is_selecting && names_it(text),
        Json::List(items) => items.iter().any(|item| selects(item, is_selecting, names_it)),
        Json::Object(members) => {
            members.iter().any(|member| selects(&member.node, SELECTING.contains(&member.key.as_str()), names_it))
        }
    }
}
