//! The vocabulary every other module shares. Plain data, no I/O.

mod account;
mod address;
mod column_type;
mod connector;
mod diagnostic;
mod files;
mod fingerprint;
mod function;
mod network;
mod pipeline;
mod predicate;
mod project;
mod reject;
mod schedule;
mod schema;
mod secret;
mod selector;
mod shape;
mod spelling;
mod suggestion;
mod table;
mod type_name;

pub use account::{Account, Product};
pub use address::{Address, Key, Kind, Step};
pub use column_type::ColumnType;
pub use connector::{Connector, FIELD_ORDER, RETENTION, Registration, Runner, SHARDS, Start};
pub use diagnostic::{Diagnostic, Diagnostics, Result, Severity, Site, SourceFile, Span};
pub use files::{Compression, FileSet, FileVersion, Format, FormatKind};
pub use fingerprint::Fingerprint;
pub use function::Function;
pub use network::{Host, Reach};
pub use pipeline::{Bindings, Cursor, Input, Lookback, Mode, OnChange, OnChangedFile, OnDuplicate, Param, Pipeline};
pub use predicate::{Comparison, Predicate};
pub use project::{Lifecycle, Moved, Output, Project, Removed, StateConfig};
pub use reject::{Origin, Reject};
pub use schedule::{Period, PeriodLength, Schedule};
pub use schema::{Bucket, Credentials, Kafka, Location, Sasl, Schema, Search, Server, Service, Store, Tls};
pub use secret::Secret;
pub use selector::Selector;
pub use shape::{ColumnShape, IndexShape, TableShape};
pub use spelling::{back_quote, double_quote, hex, hex_text, single_quote};
pub use suggestion::{did_you_mean, nearest_or, nearest_or_all};
pub use table::{Column, ColumnDefault, Index, Stream, Table};
pub use type_name::{Argument, TypeName};

/// Keeps unset flags out of stored JSON.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
