//! Function Compute. Functions are only looked up and invoked, never changed.

mod api;
mod event;
mod sink;

use std::sync::Arc;

use async_trait::async_trait;

use super::service::{Request, Service};
use super::{Delivery, Journal, Sink};
use crate::model::{Account, Diagnostics, Result, Schema, Table, TableShape};
use api::Api;
use event::Encoder;
use sink::FunctionSink;

pub struct FunctionCompute {
    api: Arc<Api>,
    region: Option<String>,
}

impl FunctionCompute {
    /// Contacts nothing.
    pub fn new(schema: &Schema, account: &Account) -> Self {
        Self { api: Arc::new(Api::new(account, &schema.site)), region: schema.region() }
    }
}

/// How it is invoked is not part of a function.
fn shape(function: &Table) -> TableShape {
    TableShape { options: Default::default(), ..TableShape::portable(function) }
}

#[async_trait]
impl Service for FunctionCompute {
    async fn inspect(&self, function: &Table) -> Result<Option<TableShape>> {
        Ok(self.api.exists(function).await?.then(|| shape(function)))
    }

    fn plan(&self, function: &Table, _: Option<&TableShape>) -> Result<(TableShape, Vec<Request>), Diagnostics> {
        Ok((shape(function), Vec::new()))
    }

    fn deletion(&self, _: &Table) -> Request {
        unreachable!("a function is external")
    }

    async fn perform(&self, _: &Request) -> Result<()> {
        unreachable!("a function's plan has no requests")
    }

    async fn is_empty(&self, _: &Table) -> Result<bool> {
        Ok(true)
    }

    fn sink(self: Arc<Self>, delivery: Delivery, checkpoints: Journal) -> Result<Arc<dyn Sink>> {
        let encoder = Encoder::new(&delivery, self.region.as_deref());
        Ok(Arc::new(FunctionSink::new(&self.api, delivery, encoder, checkpoints)))
    }
}
