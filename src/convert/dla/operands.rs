//! What is known of an expression's type, and the conversions that Hive and MySQL make unasked.

use std::fmt;

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, UnaryOperator, Value};

use super::queries::Translator;

/// It holds every 64-bit integer, and the digits of any quotient.
const WIDE_DECIMAL: &str = "DECIMAL(76,38)";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Whole,
    Decimal,
    Float,
    Boolean,
    Date,
    Time,
    Interval,
    List,
    Unknown,
}

impl Kind {
    /// Of a type's name, such as `decimal(10,2)`.
    pub fn named(type_name: &str) -> Self {
        match type_name.to_lowercase().split(['(', ' ']).next().unwrap_or_default() {
            "string" | "varchar" | "char" | "text" => Self::Text,
            "tinyint" | "smallint" | "int" | "integer" | "bigint" | "signed" | "unsigned" => Self::Whole,
            "decimal" | "numeric" => Self::Decimal,
            "float" | "double" | "real" => Self::Float,
            "boolean" => Self::Boolean,
            "date" => Self::Date,
            "datetime" | "timestamp" => Self::Time,
            _ => Self::Unknown,
        }
    }

    /// Of an expression whose operands have been translated.
    pub fn of(expr: &Expr, translator: &Translator) -> Self {
        use BinaryOperator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or, Spaceship};
        match expr {
            Expr::UnaryOp { op: UnaryOperator::Not, .. }
            | Expr::BinaryOp { op: And | Or | Eq | NotEq | Lt | LtEq | Gt | GtEq | Spaceship, .. }
            | Expr::IsNull(_)
            | Expr::IsNotNull(_)
            | Expr::InList { .. }
            | Expr::Between { .. }
            | Expr::Like { .. } => Self::Boolean,
            Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } => Self::of(inner, translator),
            Expr::Identifier(name) => translator.column_kind(&name.value),
            Expr::CompoundIdentifier(parts) => {
                parts.last().map_or(Self::Unknown, |name| translator.column_kind(&name.value))
            }
            Expr::TypedString(typed) => Self::named(&typed.data_type.to_string()),
            Expr::Interval(_) => Self::Interval,
            Expr::Trim { .. } => Self::Text,
            Expr::Value(value) => match &value.value {
                Value::Number(digits, _) if digits.contains(['.', 'e', 'E']) => Self::Decimal,
                Value::Number(..) => Self::Whole,
                Value::Boolean(_) => Self::Boolean,
                Value::Placeholder(sql) => translator.translated_kind(sql),
                _ => Self::Unknown,
            },
            _ => Self::Unknown,
        }
    }

    /// Of a sum or a product.
    pub fn with(self, other: Self) -> Self {
        match (self, other) {
            (Self::Whole, Self::Whole) => Self::Whole,
            (Self::Float, _) | (_, Self::Float) => Self::Float,
            (Self::Decimal, _) | (_, Self::Decimal) => Self::Decimal,
            _ => Self::Unknown,
        }
    }
}

/// An expression in Syncform's SQL.
#[derive(Clone)]
pub struct Operand {
    pub sql: String,
    pub kind: Kind,
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.sql)
    }
}

impl Operand {
    pub fn new(kind: Kind, sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), kind }
    }

    pub fn of(expr: &Expr, translator: &Translator) -> Self {
        Self::new(Kind::of(expr, translator), expr.to_string())
    }

    /// The text, if this is one string with no variable in it.
    pub fn constant(&self) -> Option<String> {
        let inside = self.sql.strip_circumfix('\'', '\'')?;
        (!inside.replace("''", "").contains('\'')).then(|| inside.replace("''", "'"))
    }

    /// DataFusion's own cast would put a `T` into a time.
    pub fn text(&self) -> Self {
        self.unless(Kind::Text, format!("to_text({self}, 'UTC')"))
    }

    /// Text counts as a double.
    pub fn number(&self) -> Self {
        if self.kind == Kind::Text { self.float() } else { self.clone() }
    }

    pub fn float(&self) -> Self {
        self.unless(Kind::Float, format!("CAST({self} AS DOUBLE)"))
    }

    /// A number with the digits that it is written with, which are those that Hive rounds.
    pub fn digits(&self) -> Self {
        self.unless(Kind::Decimal, format!("CAST({} AS {WIDE_DECIMAL})", self.text()))
    }

    /// A count of days or the like.
    pub fn count(&self) -> Self {
        if self.kind == Kind::Text { Self::new(Kind::Whole, format!("CAST({self} AS BIGINT)")) } else { self.clone() }
    }

    pub fn date(&self) -> Self {
        self.unless(Kind::Date, format!("CAST({self} AS DATE)"))
    }

    pub fn time(&self) -> Self {
        self.unless(Kind::Time, format!("CAST({self} AS TIMESTAMP)"))
    }

    /// Dividing by zero gives NULL.
    pub fn divisor(&self) -> Self {
        match self.sql.parse::<f64>() {
            Ok(number) if number != 0.0 && number.is_finite() => self.clone(),
            _ => Self::new(self.kind, format!("nullif({self}, 0)")),
        }
    }

    fn unless(&self, kind: Kind, converted: String) -> Self {
        if self.kind == kind { self.clone() } else { Self::new(kind, converted) }
    }
}

pub fn joined(operands: &[Operand], each: impl Fn(&Operand) -> String, separator: &str) -> String {
    operands.iter().map(each).collect::<Vec<_>>().join(separator)
}
