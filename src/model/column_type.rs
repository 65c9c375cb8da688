//! What a column can hold, whatever its store calls it.

use super::TypeName;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ColumnType {
    Boolean,
    /// Within `i64`, or else within `u64`.
    Integer {
        min: i128,
        max: i128,
    },
    Float,
    Double,
    /// `scale <= precision <= 76`.
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// A decimal of any size.
    Numeric,
    /// A `padded` column does not keep trailing spaces, as with `char(n)`.
    Text {
        max_chars: Option<u64>,
        max_bytes: Option<u64>,
        padded: bool,
    },
    /// A `padded` column fills shorter values with zero bytes, as with MySQL's `binary(n)`.
    Binary {
        max_bytes: Option<u64>,
        padded: bool,
    },
    Date,
    /// A time of day. `digits` of a second are kept, at most 6.
    Time {
        digits: u8,
    },
    /// A wall-clock time with no zone.
    DateTime {
        digits: u8,
    },
    Instant {
        digits: u8,
    },
    Json,
    Uuid,
    Enum(Vec<String>),
    /// Any members, separated by commas.
    Set(Vec<String>),
    /// A type that only its server understands. Values travel in the server's text form.
    Native,
}

impl Default for ColumnType {
    fn default() -> Self {
        Self::STRING
    }
}

impl ColumnType {
    pub const STRING: Self = Self::Text { max_chars: None, max_bytes: None, padded: false };
    pub const BYTES: Self = Self::Binary { max_bytes: None, padded: false };

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Integer { .. } | Self::Decimal { .. } | Self::Numeric | Self::Float | Self::Double)
    }

    pub fn is_temporal(&self) -> bool {
        matches!(self, Self::Date | Self::Time { .. } | Self::DateTime { .. } | Self::Instant { .. })
    }

    /// The type names that work in every store.
    pub const PORTABLE_NAMES: [&str; 16] = [
        "boolean",
        "tinyint",
        "smallint",
        "int",
        "bigint",
        "float",
        "double",
        "decimal",
        "varchar",
        "string",
        "binary",
        "date",
        "time",
        "datetime",
        "timestamptz",
        "json",
    ];

    pub fn signed(bits: u32) -> Self {
        Self::Integer { min: -(1 << (bits - 1)), max: (1 << (bits - 1)) - 1 }
    }

    pub fn unsigned(bits: u32) -> Self {
        Self::Integer { min: 0, max: (1 << bits) - 1 }
    }

    pub fn varchar(max_chars: u64) -> Self {
        Self::Text { max_chars: Some(max_chars), max_bytes: None, padded: false }
    }

    pub fn decimal(precision: u64, scale: u64) -> Option<Self> {
        ((1..=76).contains(&precision) && scale <= precision)
            .then_some(Self::Decimal { precision: precision as u8, scale: scale as u8 })
    }

    /// Reads a portable type name, or one of Hive's other names for the same types.
    pub fn portable(text: &str) -> Option<Self> {
        let name = TypeName::parse(text)?;
        let digits = |sizes: &[u64]| match sizes {
            [] => Some(6),
            [digits @ 0..=6] => Some(*digits as u8),
            _ => None,
        };
        Some(match (name.words.as_str(), name.sizes()?.as_slice()) {
            ("boolean" | "bool", []) => Self::Boolean,
            ("tinyint", []) => Self::signed(8),
            ("smallint", []) => Self::signed(16),
            ("int" | "integer", []) => Self::signed(32),
            ("bigint", []) => Self::signed(64),
            ("float", []) => Self::Float,
            ("double" | "double precision", []) => Self::Double,
            ("decimal" | "numeric", [precision]) => Self::decimal(*precision, 0)?,
            ("decimal" | "numeric", [precision, scale]) => Self::decimal(*precision, *scale)?,
            ("varchar" | "char", [length]) if *length > 0 => Self::varchar(*length),
            ("string" | "text", []) => Self::STRING,
            ("binary", []) => Self::BYTES,
            ("date", []) => Self::Date,
            ("time", sizes) => Self::Time { digits: digits(sizes)? },
            ("datetime" | "timestamp", sizes) => Self::DateTime { digits: digits(sizes)? },
            ("timestamptz", sizes) => Self::Instant { digits: digits(sizes)? },
            ("json", []) => Self::Json,
            _ => return None,
        })
    }

    /// The type that stored values are read as. It checks only what reading needs, since a
    /// database may hold what it would not accept from Syncform.
    pub fn carrier(&self) -> Self {
        match self {
            Self::Text { .. } | Self::Numeric | Self::Json | Self::Uuid | Self::Enum(_) | Self::Set(_) => Self::STRING,
            Self::Binary { .. } => Self::BYTES,
            Self::Time { .. } => Self::Time { digits: 6 },
            Self::DateTime { .. } => Self::DateTime { digits: 6 },
            Self::Instant { .. } => Self::Instant { digits: 6 },
            other => other.clone(),
        }
    }

    /// The narrowest portable type that holds every value of this one.
    pub fn portable_name(&self) -> String {
        match self {
            Self::Boolean => "boolean".into(),
            Self::Integer { min, max } => [("tinyint", 8), ("smallint", 16), ("int", 32), ("bigint", 64)]
                .into_iter()
                .find(|(_, bits)| *min >= -(1 << (bits - 1)) && *max < 1 << (bits - 1))
                .map_or("decimal(20,0)", |(name, _)| name)
                .into(),
            Self::Float => "float".into(),
            Self::Double => "double".into(),
            Self::Decimal { precision, scale } => format!("decimal({precision},{scale})"),
            Self::Text { max_chars: Some(length), .. } => format!("varchar({length})"),
            Self::Uuid => "varchar(36)".into(),
            Self::Binary { .. } => "binary".into(),
            Self::Date => "date".into(),
            Self::Time { .. } => "time".into(),
            Self::DateTime { .. } => "datetime".into(),
            Self::Instant { .. } => "timestamptz".into(),
            Self::Json => "json".into(),
            Self::Text { .. } | Self::Numeric | Self::Enum(_) | Self::Set(_) | Self::Native => "string".into(),
        }
    }
}
