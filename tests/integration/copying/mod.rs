//! Rows on their way from sources to targets.

mod bad_rows;
pub mod conformance;
mod connections;
mod crashes;
mod cursors;
mod delimited;
mod exactly_once;
mod examples;
mod file_tables;
mod hooks;
mod mysql_values;
mod overlapping;
mod parallel_reads;
mod replace;
mod round_trip;
mod sql;
mod streams;
mod tiny_files;
mod upsert;
mod values;
mod verify;
mod zones;
