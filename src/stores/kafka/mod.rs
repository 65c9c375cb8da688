//! Apache Kafka: topics to manage, to write to and to follow.

mod broker;
mod change;
mod client;
mod plan;
mod sink;
mod subscription;
mod tap;
mod topics;

pub use client::Cluster;
pub use topics::Topics;
