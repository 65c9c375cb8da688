//! The flags that several commands share.

mod cluster;
mod planning;
mod variables;

pub use cluster::{Clustering, host_and_port};
pub use planning::{Locking, Planning};
pub use variables::Variables;
