//! `table` blocks, as declared. `None` means "not declared", and what is not declared is left alone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Address, Diagnostic, Diagnostics, FileSet, Fingerprint, Format, FormatKind, Lifecycle, Site, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub address: Address,
    pub schema: Address,
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub external: bool,
    /// Makes a read-only table of a query that its database runs as written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sql: Option<String>,
    /// The column that parallel reads take ranges of, instead of the primary key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub split_by: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub comment: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub columns: Vec<Column>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub primary_key: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub indexes: Vec<Index>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: BTreeMap<String, String>,
    /// Of a MaxCompute table, outermost first. A file table's are in `files`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partition_by: Vec<String>,
    /// Set exactly when the schema is an `oss` one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Option<FileSet>,
    /// Set exactly when the schema is a `stream` one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stream: Option<Stream>,
    /// It is a topic or an index, managed by requests instead of SQL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_service: bool,
    /// A function or a Tablestore table that declares no columns: each copy to it brings its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub takes_any_columns: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub lifecycle: Lifecycle,
    #[serde(skip)]
    pub site: Site,
}

impl Table {
    /// A table that declares nothing but its name.
    pub fn named(address: Address, schema: Address, name: String) -> Self {
        Self {
            address,
            schema,
            name,
            external: false,
            sql: None,
            split_by: None,
            comment: None,
            columns: Vec::new(),
            primary_key: Vec::new(),
            indexes: Vec::new(),
            options: BTreeMap::new(),
            partition_by: Vec::new(),
            files: None,
            stream: None,
            in_service: false,
            takes_any_columns: false,
            lifecycle: Lifecycle::default(),
            site: Site::default(),
        }
    }

    /// What a reader of its files must know, and cannot find out from them.
    pub fn file_layout(&self) -> Option<Fingerprint> {
        let FileSet { format, partition_by, .. } = self.files.as_ref()?;
        let by_position = format.kind == FormatKind::Text || format.header == Some(false);
        let order: Vec<_> = self.columns.iter().filter(|_| by_position).map(|column| &column.name).collect();
        let dates: BTreeMap<_, _> =
            self.columns.iter().filter_map(|it| Some((&it.name, it.date_format.as_ref()?))).collect();
        Some(Fingerprint::of(&(Format { compression: None, ..format.clone() }, partition_by, order, dates)))
    }

    pub fn partition_columns(&self) -> &[String] {
        self.files.as_ref().map_or(&self.partition_by, |files| &files.partition_by)
    }

    pub fn is_in_database(&self) -> bool {
        self.files.is_none() && self.stream.is_none() && !self.in_service
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The options that `spell` accepts, in its spelling. Its objections to the others become problems.
    pub fn checked_options(
        &self,
        spell: impl Fn(&str, &str) -> Result<String, String>,
        problems: &mut Diagnostics,
    ) -> BTreeMap<String, String> {
        let checked = |(name, value): (&String, &String)| match spell(name, value) {
            Ok(value) => Ok((name.clone(), value)),
            Err(detail) => Err(Diagnostic::error("Invalid option", detail).at(self.site.of("options"))),
        };
        self.options.iter().filter_map(|option| problems.keep(checked(option))).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub nullable: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub default: Option<ColumnDefault>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub auto_increment: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub collation: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub comment: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sensitive: bool,
    /// Other names that a file's header may give this column.
    #[serde(default, skip_serializing_if = "is_default")]
    pub aliases: Vec<String>,
    /// A `strftime` pattern for dates and times in files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub date_format: Option<String>,
    /// What a `stream` table generates: a constant, or random values between two bounds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub random: Option<[String; 2]>,
    #[serde(skip)]
    pub site: Site,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnDefault {
    /// A constant, as text: `7`, `true`, `n/a`.
    Value(String),
    /// An expression in the database's own SQL.
    Sql(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    pub name: String,
    pub columns: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unique: bool,
    #[serde(skip)]
    pub site: Site,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stream {
    /// How many rows it generates. Unset for a table that only prints.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rows: Option<u64>,
}
