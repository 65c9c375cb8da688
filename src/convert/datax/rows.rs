//! What a reader gives: DataX's records, whose fields pair by position.

use crate::convert::draft::Reference;
use crate::convert::sql_text;
use crate::model::ColumnType;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Text,
    Integer,
    Fraction,
    /// A number that travels as its text, so that no digit is lost.
    Digits,
    Boolean,
    Date,
    Time,
    DateTime,
    Instant,
    Bytes,
    Unknown,
}

impl Kind {
    pub fn of(column_type: &ColumnType) -> Self {
        match column_type {
            ColumnType::Boolean => Self::Boolean,
            ColumnType::Integer { .. } => Self::Integer,
            ColumnType::Float | ColumnType::Double | ColumnType::Decimal { .. } => Self::Fraction,
            ColumnType::Numeric => Self::Digits,
            ColumnType::Binary { .. } => Self::Bytes,
            ColumnType::Date => Self::Date,
            ColumnType::Time { .. } => Self::Time,
            ColumnType::DateTime { .. } => Self::DateTime,
            ColumnType::Instant { .. } => Self::Instant,
            _ => Self::Text,
        }
    }

    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Time | Self::DateTime | Self::Instant)
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Fraction | Self::Digits)
    }
}

#[derive(Clone)]
pub struct Field {
    /// An expression over the source's columns.
    pub sql: String,
    pub kind: Kind,
}

impl Field {
    pub fn column(name: &str, kind: Kind) -> Self {
        Self { sql: sql_text::name(name), kind }
    }

    pub fn null_if_empty(&mut self) {
        if self.kind == Kind::Text {
            self.sql = format!("nullif({}, '')", self.sql);
        }
    }
}

#[derive(Default)]
pub struct Source {
    pub tables: Vec<Reference>,
    /// `None` for all of a table's columns, when nobody has said which those are.
    pub fields: Option<Vec<Field>>,
    /// Every column of the tables, if they are known and the same in each.
    pub columns: Option<Vec<String>>,
    /// For files: whether a path may match nothing.
    pub allows_no_files: Option<bool>,
}

impl Source {
    /// All columns of tables that are alike. `known` is what the source has said of them.
    pub fn whole(tables: Vec<Reference>, known: Option<&[(String, Kind)]>) -> Self {
        let fields = known.map(|all| all.iter().map(|(name, kind)| Field::column(name, *kind)).collect());
        let columns = known.map(|all| all.iter().map(|(name, _)| name.clone()).collect());
        Self { tables, fields, columns, allows_no_files: None }
    }
}

/// The column of this name, or else of one that differs in case.
pub fn find<'a>(columns: &'a [(String, Kind)], name: &str) -> Option<&'a (String, Kind)> {
    let in_any_case = || columns.iter().find(|(own, _)| own.to_lowercase() == name.to_lowercase());
    columns.iter().find(|(own, _)| own == name).or_else(in_any_case)
}
