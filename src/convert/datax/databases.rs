//! What the MySQL and PostgreSQL plugins share: logins, URLs and lists of tables.

use std::sync::LazyLock;

use datafusion::sql::sqlparser::dialect::{Dialect, MySqlDialect, PostgreSqlDialect};
use regex::Regex;
use serde_json::json;

use super::context::Context;
use super::entry::{Entry, Object};
use crate::convert::draft::{Reference, TableBody, holds_login};
use crate::convert::marks;
use crate::model::Result;

pub const KEYS: &str = "username password column connection session";
const MAX_TABLES: usize = 10_000;

static RANGE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(.*)\[([0-9]{1,9})-([0-9]{1,9})\](.*)$").expect("the pattern is valid"));
static URL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(.*?://[^/?]*/)([^?]*)(.*)$").expect("the pattern is valid"));

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    MySql,
    Postgres,
}

impl Engine {
    pub fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::MySql => &MySqlDialect {},
            Self::Postgres => &PostgreSqlDialect {},
        }
    }

    fn quote(self) -> char {
        if self == Self::MySql { '`' } else { '"' }
    }

    /// The name that the database reads this text as.
    pub fn unquote(self, text: &str) -> String {
        let quote = self.quote();
        match text.trim().strip_circumfix(quote, quote) {
            Some(inner) => inner.replace(&format!("{quote}{quote}"), &quote.to_string()),
            None if self == Self::Postgres && !marks::has_marks(text) => text.trim().to_ascii_lowercase(),
            None => text.trim().to_owned(),
        }
    }

    /// Splits at each separator that is not in quotes.
    pub fn split(self, text: &str, separator: char) -> Vec<&str> {
        let mut is_quoted = false;
        let separates = |c: char| {
            is_quoted ^= c == self.quote();
            c == separator && !is_quoted
        };
        text.split(separates).map(str::trim).collect()
    }

    /// A table's database or namespace, if it is given, and its name.
    pub fn table_name(self, text: &str) -> (Option<String>, String) {
        let mut parts = self.split(text, '.').into_iter().rev().map(|part| self.unquote(part));
        let name = parts.next().unwrap_or_default();
        (parts.next(), name)
    }
}

/// A writer for a service that speaks an engine's protocol.
#[derive(Clone, Copy, PartialEq)]
pub enum Warehouse {
    Adb,
    /// AnalyticDB's older writer, which has the parts of one `jdbcUrl` in place of a `connection` list.
    Ads,
    Hologres,
}

/// One entry of a plugin's `connection` list.
#[derive(Clone, Copy)]
pub struct Connection<'a> {
    pub engine: Engine,
    pub warehouse: Option<Warehouse>,
    pub plugin: Object<'a>,
    pub entry: Object<'a>,
}

impl<'a> Connection<'a> {
    pub fn all(engine: Engine, plugin: Object<'a>, keys: &str) -> Result<Vec<Self>> {
        let entries = plugin.require("connection")?.list().into_iter();
        entries.map(|entry| Ok(Self { engine, warehouse: None, plugin, entry: entry.object(&[keys])? })).collect()
    }

    /// `qualifier` is a database in MySQL, and a namespace in PostgreSQL.
    pub fn schema(self, qualifier: Option<&str>, context: &mut Context) -> Result<Reference> {
        let (mut url, place) = self.url(context)?;
        let parts = URL.captures(&url).map(|parts| parts.extract().1.map(str::to_owned));
        let kind = self.kind();
        let mut name = parts.as_ref().map(|[_, database, _]| database.clone()).filter(|it| !it.is_empty());
        if let (Engine::MySql, Some(database)) = (self.engine, qualifier) {
            let [server, _, options] = parts.ok_or_else(|| place.invalid("jdbc:mysql://HOST:PORT/DATABASE"))?;
            (url, name) = (format!("{server}{database}{options}"), Some(database.to_owned()));
        }
        let lower = url.to_lowercase();
        let has_zone = lower.contains("servertimezone=") || lower.contains("connectiontimezone=");
        let name = name.filter(|_| !holds_login(&url)).unwrap_or(kind.to_owned());
        let password = self.plugin.written_text("password")?.filter(|it| !it.is_empty());
        let mut settings = context.draft.login(&name, &url, Some(self.plugin.require("username")?.text()?), password);
        let home = self.home()?;
        let session = self.plugin.items("session").into_iter().map(Entry::text).collect::<Result<Vec<_>>>()?;
        settings["search_path"] = json!(qualifier.filter(|name| self.engine == Engine::Postgres && *name != home));
        settings["time_zone"] = json!((!has_zone).then_some(&context.settings.zone));
        settings["session_sql"] = json!(session);
        Ok(context.draft.schema(kind, &name, &settings, &place.span()))
    }

    /// That of its schema.
    pub fn kind(self) -> &'static str {
        match (self.warehouse, self.engine) {
            (Some(Warehouse::Adb | Warehouse::Ads), _) => "adb",
            (Some(Warehouse::Hologres), _) => "hologres",
            (None, Engine::MySql) => "mysql",
            (None, Engine::Postgres) => "postgres",
        }
    }

    /// The first of the list that is not known to fail.
    fn url(self, context: &mut Context) -> Result<(String, Entry<'a>)> {
        if self.warehouse == Some(Warehouse::Ads) {
            let (server, options) = (self.entry.require("url")?, self.entry.read("urlSuffix", Entry::text)?);
            let options = options.map(|options| format!("?{}", options.trim())).unwrap_or_default();
            return Ok((format!("jdbc:mysql://{}/{}{options}", server.text()?.trim(), self.home()?), server));
        }
        let urls = self.entry.require("jdbcUrl")?.list();
        let failed = urls.iter().take_while(|url| context.live.failed_urls.contains(&url.node.range.start)).count();
        for url in &urls[..failed] {
            url.warn(
                "Address passed over",
                "This jdbcUrl does not work, so the next one is used. Correct or remove it.",
            );
        }
        if let Some(next) = urls.get(failed + 1) {
            context.urls_with_fallback.insert(urls[failed].node.range.start);
            if context.staging.is_none() && !context.live.is_asked {
                next.warn(
                    "Key has no effect",
                    "A schema has one URL, so the first is used. Put a name there that fails over.",
                );
            }
        }
        Ok((urls[failed].text()?.trim().replacen("jdbc:hologres:", "jdbc:postgresql:", 1), urls[failed]))
    }

    /// The qualifier of a table that is written without one.
    pub fn home(self) -> Result<&'a str> {
        if self.warehouse == Some(Warehouse::Ads) {
            return self.entry.require_text("schema");
        }
        let url = self.entry.require("jdbcUrl")?.list()[0].text()?.trim();
        let [_, database, options] = URL.captures(url).map(|parts| parts.extract().1).unwrap_or_default();
        let namespace = options.split(['?', '&']).find_map(|option| option.strip_prefix("currentSchema="));
        Ok(if self.engine == Engine::MySql { database } else { namespace.unwrap_or("public") })
    }

    /// As written, with commas and ranges such as `t_[00-15]` spelled out.
    pub fn tables(self) -> Result<Vec<(String, Entry<'a>)>> {
        let mut tables = Vec::new();
        for entry in self.entry.items("table") {
            for text in self.engine.split(entry.text()?, ',').into_iter().filter(|text| !text.is_empty()) {
                let Some((_, [before, first, last, after])) = RANGE.captures(text).map(|found| found.extract()) else {
                    if text.contains('[') && marks::has_marks(text) {
                        entry.fixed()?;
                    }
                    tables.push((text.to_owned(), entry));
                    continue;
                };
                let mut ends = [first, last].map(|digits| (digits.parse::<usize>().unwrap_or_default(), digits));
                ends.sort_unstable();
                let [(low, digits), (high, _)] = ends;
                if tables.len() + (high - low) >= MAX_TABLES {
                    return Err(entry.invalid(&format!("at most {MAX_TABLES} tables")));
                }
                let width = if digits.starts_with('0') { digits.len() } else { 0 };
                tables.extend((low..=high).map(|number| (format!("{before}{number:0width$}{after}"), entry)));
            }
        }
        Ok(tables)
    }
}

pub fn external(
    schema: &Reference,
    name: &str,
    split_by: Option<&str>,
    place: Entry,
    context: &mut Context,
) -> Reference {
    let body = TableBody {
        name: Some(name.to_owned()),
        settings: json!({ "external": true, "split_by": split_by }),
        blocks: Vec::new(),
    };
    context.draft.database_table(schema, name, body, &place.span())
}

/// The items of `column`, or `None` for `*`.
pub fn listed_columns<'a>(plugin: Object<'a>) -> Result<Option<Vec<Entry<'a>>>> {
    plugin.require("column")?;
    let items = plugin.items("column");
    let takes_all = items.len() == 1 && items[0].text()?.trim() == "*";
    Ok((!takes_all).then_some(items))
}

pub fn without_semicolon(sql: &str) -> &str {
    sql.trim().trim_end_matches([';', '；']).trim_end()
}
