//! What the command line asks of a plan.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Planner;
use crate::copy::Listing;
use crate::model::{Address, Diagnostic, Kind, Selector, did_you_mean};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    pub goal: Goal,
    pub targets: Vec<Selector>,
    pub excludes: Vec<Selector>,
    pub replace: Vec<Selector>,
    /// `-data=false`.
    pub skip_data: bool,
    pub allow_data_loss: bool,
    pub parallelism: usize,
    /// Of a saved plan: the only pipelines that may run, and the only files that they may see.
    #[serde(skip)]
    pub reviewed: Option<BTreeMap<Address, Listing>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    #[default]
    Converge,
    Destroy,
    RefreshOnly,
}

impl Planner<'_> {
    pub(super) fn check_selectors(&mut self) {
        let Options { targets, excludes, replace, .. } = self.options;
        let known = || self.world.project.addresses().chain(self.prior.state.addresses());
        for selector in targets.iter().chain(excludes).chain(replace) {
            if selector.column.is_some() || !known().any(|address| selector.covers(address)) {
                let nearest = did_you_mean(&selector.to_string(), known().map(Address::to_string));
                self.problems.push(Diagnostic::error(
                    "No such resource",
                    format!("{selector} names no resource or module.{nearest}"),
                ));
            }
        }
        if let Some(schema) = replace.iter().find(|selector| matches!(selector.resource, Some((Kind::Schema, _)))) {
            self.problems.push(Diagnostic::error(
                "Cannot replace a schema",
                format!("{schema} only says where things live. Name its tables instead."),
            ));
        }
        if !targets.is_empty() || !excludes.is_empty() {
            let detail =
                "-target or -exclude is set, so this plan may not hold every change. Run a whole plan afterwards.";
            self.problems.push(Diagnostic::warning("Resource targeting is in effect", detail));
        }
    }

    pub(super) fn is_replaced(&self, address: &Address) -> bool {
        self.options.replace.iter().any(|selector| selector.covers(address))
    }

    /// `-replace` of a module passes over what cannot be replaced. Naming such a resource is a mistake.
    pub(super) fn is_replaced_by_name(&self, address: &Address) -> bool {
        self.options.replace.iter().any(|selector| selector.resource.is_some() && selector.covers(address))
    }
}
